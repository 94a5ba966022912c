#include "frontend/snapshot.h"
