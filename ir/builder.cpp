#include "ir/ops.h"
