#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/ops.h"
#include "llvm/ADT/DenseMap.h"
#include "passes/cpu/target.h"

namespace abele::passes {

/// How a fusion runs. Its buffers are the fusion's inputs, then its results, and its checks are the
/// `check_index` ops of its body, in order.
struct KernelLaunch {
  /// A position in `DeviceCode::symbols`.
  unsigned kernel = 0;
  int64_t tasks = 1;
  int64_t max_threads = 1;
};

/// The kernels of a module, as machine code.
struct DeviceCode {
  /// A shared object, or nothing if there are no kernels.
  std::string unit;
  std::vector<std::string> symbols;
  llvm::DenseMap<mlir::Operation*, KernelLaunch> launches;
  int64_t scratch_bytes = 0;
};

/// Writes a module whose memory is planned as a `format::Executable`.
std::string serialise(mlir::ModuleOp module, const DeviceCode& code, const cpu::Target& target,
                      int64_t num_host_transfers);

}  // namespace abele::passes
