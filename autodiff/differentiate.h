#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/ops.h"

namespace abele::autodiff {

/// Asks for the gradients of the inputs `required`, given those of the outputs `provided`.
struct Request {
  ir::GraphOp graph;
  std::vector<unsigned> provided;
  std::vector<unsigned> required;
};

/// What one input of a gradient graph takes, from a call of its forward graph.
struct Argument {
  enum class Kind : std::uint8_t { output_gradient, input, output };

  Kind kind;
  unsigned position;
};

struct GradientGraph {
  ir::GraphOp forward;
  ir::GraphOp graph;
  /// One for each input of `graph`.
  std::vector<Argument> arguments;
  /// For each leading output of `graph`, the forward input whose gradient it is.
  std::vector<unsigned> required;
};

/// The owner of the module, through which every edit that it must know of is made.
class Editor {
 public:
  virtual ~Editor() = default;

  virtual const mlir::SymbolTable& symbols() const = 0;
  /// Appends outputs to `graph`, and grows its calls.
  virtual void append_saved_values(ir::GraphOp graph, mlir::ValueRange values) = 0;
  /// Names `gradient.graph` and moves it into the module.
  virtual void adopt(const GradientGraph& gradient) = 0;
};

/// Builds gradient graphs for the callees on the gradient's path, but for those that are `given`,
/// and last the one requested. On an error nothing has been edited.
absl::StatusOr<std::vector<GradientGraph>> differentiate(const Request& request,
                                                         llvm::ArrayRef<GradientGraph> given,
                                                         Editor& editor);

}  // namespace abele::autodiff
