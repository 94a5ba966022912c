#pragma once

#include <string>

#include "absl/status/status.h"
#include "ir/ops.h"

namespace abele::autodiff {

/// An error that names the line of the user's that made `op`.
inline absl::Status refuse(mlir::Operation* op, const std::string& reason) {
  const std::string line = ir::describe(op->getLoc());
  return absl::InvalidArgumentError("autodiff: " + reason +
                                    (line.empty() ? "" : " (" + line + ")"));
}

}  // namespace abele::autodiff
