#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ir/ops.h"
#include "ir/reference/array.h"

namespace abele::ir::reference {

/// The result of a primitive op that has no effects, in new memory.
absl::StatusOr<Array> evaluate(mlir::Operation* op, llvm::ArrayRef<Array> operands);

/// The error for the first index in `input` that `op` would have to clamp, if there is one.
absl::Status find_stray_index(CheckIndexOp op, const Array& input);

/// `message`, followed by the user's line if it is known.
std::string located(const std::string& message, mlir::Location location);

}  // namespace abele::ir::reference
