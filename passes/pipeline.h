#pragma once

#include "mlir/Pass/PassManager.h"

namespace abele::passes {

/// From a module as built to one whose kernels and memory are planned.
void add_pipeline(mlir::OpPassManager& manager);

}  // namespace abele::passes
