#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ir/ops.h"
#include "llvm/ADT/DenseSet.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/SymbolTable.h"

namespace abele::ir {

/// What lies outside an interpreted program. All data is row-major, with a byte for each bool.
class Environment {
 public:
  virtual ~Environment() = default;

  /// The memory of a variable, by its symbol's name.
  virtual std::span<std::byte> variable(std::string_view name) = 0;
  /// The memory of a stream's next element, to be read or filled.
  virtual absl::StatusOr<std::span<std::byte>> next_element(std::string_view stream) = 0;
  /// Fills `all` with what each member of this replica's group gives as `own`, in order. The others
  /// must be at an op like `op`. An error ends the run.
  virtual absl::Status all_gather(CollectiveOp op, std::span<const std::byte> own,
                                  std::span<std::byte> all) = 0;
  /// This replica's index.
  virtual std::int64_t replica() const = 0;
  /// Asked between the trips of a loop. An error ends the run.
  virtual absl::Status keep_going() = 0;
  /// Carries out a `print`, with its attributes, of a tensor of `type`. An error ends the run.
  virtual absl::Status print(std::string_view title, std::string_view style,
                             mlir::RankedTensorType type, std::span<const std::byte> bytes) = 0;
  /// Runs the kernel of `op` on its inputs and then its outputs. An error ends the run.
  virtual absl::Status custom_call(CustomCallOp /*op*/, std::span<std::byte* const> /*buffers*/) {
    return absl::UnimplementedError("this environment has no kernels");
  }
};

/// Runs a module as built, op by op, in plain loops with wide accumulators. It shares no code with
/// the passes or the kernels, and so can judge them.
class Interpreter {
 public:
  /// Works on a clone of `module`, whose context must outlive it.
  explicit Interpreter(mlir::ModuleOp module);

  /// Runs the graph whose `program` attribute is `program`. A stray index gives an out-of-range
  /// error once the step has finished. Threads may call this at the same time.
  absl::Status run(std::string_view program, Environment& environment) const;
  /// The ops that a run of any program may pass to `Environment::custom_call`.
  std::vector<CustomCallOp> custom_calls() const;

 private:
  mlir::OwningOpRef<mlir::ModuleOp> module_;
  mlir::SymbolTable symbols_;
  /// The inputs that their graphs may write, whichever way the branches go.
  llvm::DenseSet<mlir::Value> writable_inputs_;
};

}  // namespace abele::ir
