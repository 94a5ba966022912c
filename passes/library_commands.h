#pragma once

#include "ir/ops.h"
#include "passes/cuda/library_matmul.h"
#include "runtime/format/executable.pb.h"

// The commands that call code which the compiler did not make.
namespace abele::passes {

void write_library_call(ir::DotOp dot, format::Command& command);
void write_library_call(const cuda::LibraryMatmul& matmul, format::Command& command);
void write_library_call(ir::ConvolutionOp op, format::Command& command);
void write_library_call(ir::CustomCallOp op, format::Command& command);

}  // namespace abele::passes
