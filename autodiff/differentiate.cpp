#include "autodiff/differentiate.h"

#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "autodiff/activity.h"
#include "autodiff/custom_gradient.h"
#include "autodiff/extract.h"
#include "autodiff/liveness.h"
#include "autodiff/refuse.h"
#include "autodiff/reverse_sweep.h"
#include "ir/functionalise.h"
#include "llvm/Support/FormatVariadic.h"

namespace abele::autodiff {
namespace {

/// More than any machine has, and little enough that sums of sizes cannot overflow.
constexpr double kMaxStackBytes = 0x1p48;

using RequestKey = std::tuple<mlir::Operation*, std::vector<unsigned>, std::vector<unsigned>>;

RequestKey key_of(Request request) {
  return {request.graph, std::move(request.provided), std::move(request.required)};
}

/// A given gradient graph may do more than `call` needs, but not less.
absl::Status check_covers(const GradientGraph& given, const Request& needed, ir::CallOp call) {
  const auto lacks = [&](llvm::StringRef what, unsigned position) {
    return refuse(call,
                  llvm::formatv("the gradient graph given for '{0}' {1} {2}, which this call needs",
                                call.getCallee(), what, position));
  };
  if (needed.provided.back() >= ir::GraphOp(needed.graph).getNumResults()) {
    return refuse(call, llvm::formatv("the gradient passes through a by-reference write of '{0}', "
                                      "for which a given gradient graph has no input",
                                      call.getCallee()));
  }
  llvm::DenseSet<unsigned> provided;
  for (const Argument& argument : given.arguments) {
    if (argument.kind == Argument::Kind::output_gradient) provided.insert(argument.position);
  }
  for (const unsigned output : needed.provided) {
    if (!provided.contains(output)) return lacks("takes no gradient for output", output);
  }
  const llvm::DenseSet<unsigned> required(llvm::from_range, given.required);
  for (const unsigned input : needed.required) {
    if (required.contains(input)) continue;
    if (!has_custom_gradient(needed.graph)) return lacks("gives no gradient for input", input);
    return refuse(call, llvm::formatv("the gradient flows to a tensor that '{0}' captures, but its "
                                      "custom gradient covers only arguments; pass the tensor as "
                                      "one, or detach it",
                                      call.getCallee()));
  }
  return absl::OkStatus();
}

/// The product is a double, since that of a stack may overflow.
bool is_too_large(mlir::Value value) {
  auto bytes = static_cast<double>(ir::bytes_of(ir::element_of(value)));
  for (const int64_t size : ir::shape_of(value)) bytes *= static_cast<double>(size);
  return bytes > kMaxStackBytes;
}

/// Finds the faults that matter only in the part of `backward` that is live.
absl::Status check_feasible(const ir::FunctionalGraph& forward, const Backward& backward) {
  const Liveness liveness(forward, backward);
  absl::Status status;
  forward.graph.get().walk([&](mlir::Operation* op) {
    if (!liveness.is_live(op)) return;
    // A second load could give another value.
    if (mlir::isa<ir::HostLoadOp, ir::RemoteLoadOp>(op)) {
      status.Update(refuse(
          op, llvm::formatv("the gradient needs a value that is loaded from {0} in code that is "
                            "run again for it; load the value outside and pass it in",
                            mlir::isa<ir::HostLoadOp>(op) ? "a stream" : "a remote buffer")));
    }
    if (auto custom = mlir::dyn_cast<ir::CustomCallOp>(op); custom && custom.getEffectful()) {
      status.Update(refuse(
          op, llvm::formatv(
                  "the gradient needs a result of the custom_call '{0}', which has effects, in "
                  "code that is run again for it; make the call outside and pass the result in",
                  custom.getKernel())));
    }
    auto loop = mlir::dyn_cast<ir::LoopOp>(op);
    if (!loop) return;
    for (const mlir::Value result : loop.getResults()) {
      if (!liveness.is_live(result) || !is_too_large(result)) continue;
      status.Update(refuse(
          loop, llvm::formatv("the values of {0} trips are too large to stack", loop.getCount())));
    }
  });
  return status;
}

/// Stands for a gradient graph that is not built yet. It connects the same gradients, and may
/// use any input.
GradientGraph stand_in_for(const Request& request) {
  GradientGraph gradient{
      .forward = request.graph, .graph = request.graph, .required = request.required};
  for (const unsigned output : request.provided) {
    gradient.arguments.push_back({Argument::Kind::output_gradient, output});
  }
  for (const unsigned input : llvm::seq(gradient.forward.getNumArguments())) {
    gradient.arguments.push_back({Argument::Kind::input, input});
  }
  return gradient;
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
    std::vector<Request> callees;
    const absl::StatusOr<Backward> rehearsal =
        sweep(forward, request, writes,
              [&](const Request& needed) { return stand_in_for(callees.emplace_back(needed)); });
    if (!rehearsal.ok()) return rehearsal.status();
    if (absl::Status status = check_feasible(forward, *rehearsal); !status.ok()) return status;
    for (const Request& needed : llvm::reverse(callees)) {
      if (absl::Status status = plan(needed); !status.ok()) return status;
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
  absl::StatusOr<Backward> sweep(ir::FunctionalGraph& forward, const Request& request,
                                 ir::WriteAnalysis& writes,
                                 llvm::function_ref<GradientGraph(const Request&)> derived) {
    const auto gradient_of = [&](ir::CallOp call,
                                 const Request& needed) -> absl::StatusOr<GradientGraph> {
      const std::optional<GradientGraph> given = dependences_.given_for(needed.graph);
      if (!given) return derived(needed);
      if (absl::Status status = check_covers(*given, needed, call); !status.ok()) return status;
      return *given;
    };
    const bool recomputes =
        request.graph->hasAttr(kRecomputedAttr) || editor_.is_under_control_flow(request.graph);
    return sweep_in_reverse(*forward.graph, request,
                            recomputes ? ForwardValues::recomputed : ForwardValues::saved,
                            dependences_, writes, gradient_of);
  }

  GradientGraph build(const Request& request) {
    // The callees have gained outputs since the plan was made, so its functional form is stale.
    ir::WriteAnalysis writes(editor_.symbols());
    ir::FunctionalGraph forward = ir::functionalise(request.graph, writes);
    const absl::StatusOr<Backward> backward = sweep(
        forward, request, writes, [&](const Request& needed) { return built_.at(key_of(needed)); });
    return extract(request, forward, *backward, writes, editor_);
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
