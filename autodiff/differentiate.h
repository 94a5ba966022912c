#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/ops.h"

namespace abele::autodiff {

/// On a graph that is to be run again for its gradient, to save memory.
inline constexpr llvm::StringLiteral kRecomputedAttr = "abele.recomputed";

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
  /// Whether a loop or a conditional runs `graph`, which then cannot hand on saved values.
  virtual bool is_under_control_flow(ir::GraphOp graph) const = 0;
  /// Appends outputs to `graph`, and grows its calls.
  virtual void append_saved_values(ir::GraphOp graph, mlir::ValueRange values) = 0;
  /// Names `gradient.graph` and moves it into the module.
  virtual void adopt(const GradientGraph& gradient) = 0;
  /// The same for a loop body or a branch of the gradient graph of `forward`.
  virtual void adopt_part(ir::GraphOp forward, ir::GraphOp part) = 0;
};

/// Builds gradient graphs for the callees on the gradient's path, but for those that are `given`,
/// and last the one requested. On an error nothing has been edited.
absl::StatusOr<std::vector<GradientGraph>> differentiate(const Request& request,
                                                         llvm::ArrayRef<GradientGraph> given,
                                                         Editor& editor);

}  // namespace abele::autodiff
