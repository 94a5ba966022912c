#include "autodiff/differentiate.h"

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "autodiff/activity.h"
#include "autodiff/extract.h"
#include "autodiff/reverse_sweep.h"
#include "ir/functionalise.h"
#include "llvm/Support/FormatVariadic.h"

namespace abele::autodiff {
namespace {

using RequestKey = std::tuple<mlir::Operation*, std::vector<unsigned>, std::vector<unsigned>>;

RequestKey key_of(Request request) {
  return {request.graph, std::move(request.provided), std::move(request.required)};
}

absl::Status refuse(absl::StatusCode code, mlir::Operation* op, const std::string& reason) {
  const std::string line = ir::describe(op->getLoc());
  return {code, "autodiff: " + reason + (line.empty() ? "" : " (" + line + ")")};
}

/// A given gradient graph may do more than `call` needs, but not less.
absl::Status check_covers(const GradientGraph& given, const Request& needed, ir::CallOp call) {
  const auto lacks = [&](llvm::StringRef what, unsigned position) {
    return refuse(absl::StatusCode::kInvalidArgument, call,
                  llvm::formatv("the gradient graph given for '{0}' {1} {2}, which this call needs",
                                call.getCallee(), what, position));
  };
  llvm::DenseSet<unsigned> provided;
  for (const Argument& argument : given.arguments) {
    if (argument.kind == Argument::Kind::output_gradient) provided.insert(argument.position);
  }
  for (const unsigned output : needed.provided) {
    if (!provided.contains(output)) return lacks("takes no gradient for output", output);
  }
  const llvm::DenseSet<unsigned> required(llvm::from_range, given.required);
  for (const unsigned input : needed.required) {
    if (!required.contains(input)) return lacks("gives no gradient for input", input);
  }
  return absl::OkStatus();
}

/// Works in two steps, so that every error is found before the first edit.
class Differentiator {
 public:
  Differentiator(llvm::ArrayRef<GradientGraph> given, Editor& editor)
      : editor_(editor), dependences_(editor.symbols(), given_) {
    for (const GradientGraph& gradient : given) given_[gradient.forward] = &gradient;
  }

  /// Lists `request` after the requests that it leads to.
  absl::Status plan(const Request& request) {
    if (!planned_.insert(key_of(request)).second) return absl::OkStatus();
    ir::WriteAnalysis writes(editor_.symbols());
    ir::FunctionalGraph forward = ir::functionalise(request.graph, writes);
    const Activity activity(*forward.graph, request, dependences_);
    for (mlir::Operation& op : forward.graph->getBlock()) {
      if (!activity.is_active(&op)) continue;
      if (mlir::isa<ir::LoopOp>(op)) {
        return refuse(absl::StatusCode::kUnimplemented, &op,
                      "the gradient passes through a repeat, which has no gradient");
      }
      if (auto call = mlir::dyn_cast<ir::CallOp>(op)) {
        if (absl::Status status = plan_call(call, activity); !status.ok()) return status;
      }
    }
    order_.push_back(request);
    return absl::OkStatus();
  }

  std::vector<GradientGraph> build_all() {
    std::vector<GradientGraph> gradients;
    gradients.reserve(order_.size());
    for (const Request& request : order_) {
      gradients.push_back(built_[key_of(request)] = build(request));
    }
    return gradients;
  }

 private:
  absl::Status plan_call(ir::CallOp call, const Activity& activity) {
    Request needed = activity.request_of(call);
    if (needed.provided.back() >= needed.graph.getNumResults()) {
      return refuse(absl::StatusCode::kUnimplemented, call,
                    llvm::formatv("the gradient passes through a write that '{0}' makes to a "
                                  "by-reference input; return the new value as an output instead",
                                  call.getCallee()));
    }
    const GradientGraph* given = given_.lookup(needed.graph);
    return given != nullptr ? check_covers(*given, needed, call) : plan(needed);
  }

  GradientGraph build(const Request& request) {
    // The callees have gained outputs since the plan was made, so its functional form is stale.
    ir::WriteAnalysis writes(editor_.symbols());
    ir::FunctionalGraph forward = ir::functionalise(request.graph, writes);
    const Activity activity(*forward.graph, request, dependences_);
    const auto gradient_of = [&](ir::CallOp call) -> const GradientGraph& {
      const Request needed = activity.request_of(call);
      const GradientGraph* given = given_.lookup(needed.graph);
      return given != nullptr ? *given : built_.at(key_of(needed));
    };
    const Backward backward = sweep_in_reverse(*forward.graph, request, activity, gradient_of);
    return extract(request, forward, backward, writes, editor_);
  }

  Editor& editor_;
  GivenGradients given_;
  Dependences dependences_;
  std::set<RequestKey> planned_;
  std::vector<Request> order_;
  std::map<RequestKey, GradientGraph> built_;
};

}  // namespace

absl::StatusOr<std::vector<GradientGraph>> differentiate(const Request& request,
                                                         llvm::ArrayRef<GradientGraph> given,
                                                         Editor& editor) {
  Differentiator differentiator(given, editor);
  if (absl::Status status = differentiator.plan(request); !status.ok()) return status;
  return differentiator.build_all();
}

}  // namespace abele::autodiff
