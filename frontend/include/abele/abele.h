#pragma once

// The whole public interface.

#include "abele/autodiff.h"
#include "abele/context.h"
#include "abele/dtype.h"
#include "abele/error.h"
#include "abele/fp8_utils.h"
#include "abele/function_transforms.h"
#include "abele/graph.h"
#include "abele/host_array.h"
#include "abele/ir.h"
#include "abele/mapped_variable.h"
#include "abele/module.h"
#include "abele/ops.h"
#include "abele/remote_buffer.h"
#include "abele/remote_variable.h"
#include "abele/replica_grouping.h"
#include "abele/replication.h"
#include "abele/session.h"
#include "abele/streams.h"
#include "abele/subscript.h"
#include "abele/tensor.h"
