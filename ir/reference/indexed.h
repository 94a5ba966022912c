#pragma once

#include "ir/ops.h"
#include "ir/reference/array.h"

// The results, in new memory, of the ops of ops_indexed.td.
namespace abele::ir::reference {

Array compute_indexed(InsertOp op, llvm::ArrayRef<Array> operands);
Array compute_indexed(GatherOp op, llvm::ArrayRef<Array> operands);
Array compute_indexed(ScatterOp op, llvm::ArrayRef<Array> operands);
Array compute_indexed(CumulateOp op, llvm::ArrayRef<Array> operands);
Array compute_indexed(ArgsortOp op, llvm::ArrayRef<Array> operands);
Array compute_indexed(ConvolutionOp op, llvm::ArrayRef<Array> operands);

}  // namespace abele::ir::reference
