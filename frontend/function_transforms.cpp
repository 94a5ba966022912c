// Each transform traces its function into a graph and calls that. `recompute` and
// `custom_gradient` only leave a note on the graph, for whichever `autodiff` meets the call.

#include "abele/function_transforms.h"

#include "abele/autodiff.h"
#include "abele/ops/io.h"
#include "autodiff/custom_gradient.h"
#include "frontend/lifted_graph.h"
#include "frontend/op_builder.h"
#include "ir/functionalise.h"
#include "llvm/ADT/StringExtras.h"

namespace abele::detail {
namespace {

using Tensors = std::vector<Tensor>;
using Kind = autodiff::Argument::Kind;

Blame blame_of(const TransformedCall& call) { return {call.transform, call.where}; }

Tensor filled_like(const Blame& blame, const Tensor& like, double number) {
  OpBuilder b(blame.function, blame.where);
  b.set_meta_shape(like.meta_shape());
  return b.finish(b.constant(row_of(like).type, number));
}

void check_loss(const Blame& blame, const Tensors& results) {
  if (results.empty()) blame.fail<TypeError>("the function must return a tensor");
  const Tensor& loss = results.front();
  if (!is_floating_point(loss.dtype())) {
    blame.fail<TypeError>("the function must return a floating-point tensor, got {0}",
                          describe(row_of(loss).type));
  }
  if (loss.nelms() != 1) {
    blame.fail<ValueError>("the function must return one element, got {0}; take its sum or mean",
                           describe(row_of(loss).type));
  }
}

/// What `backward` returned, for the floating-point arguments alone, with zeros for none.
Tensors checked_gradients(const Blame& blame, const Tensors& arguments,
                          const std::vector<std::optional<Tensor>>& returned) {
  if (returned.size() != arguments.size()) {
    blame.fail<ValueError>("the arguments hold {0} tensors, but backward returned {1} gradients",
                           arguments.size(), returned.size());
  }
  Tensors gradients;
  for (const auto [position, argument, gradient] : llvm::enumerate(arguments, returned)) {
    if (!is_floating_point(argument.dtype())) continue;
    if (gradient && row_of(*gradient).type != row_of(argument).type) {
      const std::string reason = llvm::formatv(
          "tensor {0} of the arguments is {1}, but backward returned {2} for it", position,
          describe(row_of(argument).type), describe(row_of(*gradient).type));
      if (gradient->dtype() != argument.dtype()) blame.fail<TypeError>("{0}", reason);
      blame.fail<ValueError>("{0}", reason);
    }
    gradients.push_back(gradient ? *gradient : filled_like(blame, argument, 0));
  }
  return gradients;
}

/// `backward` captures the inputs and outputs of `forward` that it uses, so no other is saved. Any
/// further tensor that it captures reaches it as one more input of `forward`.
autodiff::GradientGraph connect(const Blame& blame, const LiftedGraph& forward,
                                const LiftedGraph& backward) {
  IrState& state = *forward.graph().handle().ir();
  autodiff::GradientGraph gradient{.forward = row_of(forward.graph()).op,
                                   .graph = row_of(backward.graph()).with_signature()};
  for (const auto [position, parameter] : llvm::enumerate(forward.parameters())) {
    if (is_floating_point(parameter.dtype())) gradient.required.push_back(position);
  }
  for (const unsigned output : llvm::seq(row_of(forward.graph()).outputs.size())) {
    gradient.arguments.push_back({Kind::output_gradient, output});
  }
  ir::WriteAnalysis writes(state.symbols());
  for (const Tensor& tensor : backward.captured()) {
    const TensorRow& row = row_of(tensor);
    const bool is_forward = forward.graph().contains(tensor);
    if (is_forward && row.as_input) {
      gradient.arguments.push_back({Kind::input, *row.as_input});
    } else if (is_forward && row.as_output) {
      gradient.arguments.push_back({Kind::output, *row.as_output});
    } else if (writes.is_written(gradient.graph.getArgument(gradient.arguments.size()))) {
      blame.fail<ValueError>("backward must not write to '{0}', which it captures", tensor.name());
    } else {
      const Index input = state.capture(forward.graph().handle().index(), tensor.handle().index());
      gradient.arguments.push_back({Kind::input, *state.tensors[input].as_input});
    }
  }
  return gradient;
}

}  // namespace

ResultsAndGradients call_with_gradients(const TransformedCall& call) {
  const Blame blame = blame_of(call);
  for (const Tensor& argument : call.arguments) {
    if (is_floating_point(argument.dtype())) continue;
    blame.fail<TypeError>("cannot differentiate with respect to '{0}', which is {1}",
                          argument.name(), describe(row_of(argument).type));
  }
  const LiftedGraph lifted(call);
  const Tensors outputs = lifted.graph().outputs();
  check_loss(blame, outputs);
  lifted.check_call();
  const transforms::GradGraphInfo info = transforms::autodiff(
      lifted.graph(),
      {.grads_provided = Tensors{outputs.front()}, .grads_required = lifted.parameters()},
      call.where);

  const CallSiteInfo forward = lifted.call();
  const Tensor seed = filled_like(blame, outputs.front(), 1);
  return {.results = declared_outputs(forward),
          .gradients = ops::call({info.graph, call.where}, seed, info.inputs_dict(forward))};
}

Tensors call_outlined(const TransformedCall& call) { return LiftedGraph(call).call().outputs(); }

Tensors call_recomputed(const TransformedCall& call) {
  const LiftedGraph lifted(call);
  ir::GraphOp graph = row_of(lifted.graph()).op;
  graph->setAttr(autodiff::kRecomputedAttr, mlir::UnitAttr::get(graph.getContext()));
  return lifted.call().outputs();
}

Tensors call_with_custom_gradient(const TransformedCall& call, const FlatBackward& backward) {
  const Blame blame = blame_of(call);
  const LiftedGraph forward(blame, call.name, call.arguments, [&](const Tensors& inputs) {
    // To `backward`, an input is the value before the call, so it cannot be a result as well.
    Tensors results = call.fn(inputs);
    for (Tensor& result : results) {
      if (row_of(OpBuilder(blame.function, blame.where).local(result)).as_input) {
        result = ops::identity(result, {}, blame.where);
      }
    }
    return results;
  });
  const Tensors arguments = forward.parameters();
  const Tensors results = forward.graph().outputs();
  LiftedGraph gradient(blame, std::string(call.name) + "_grad", results, [&](const Tensors& seeds) {
    return checked_gradients(blame, arguments, backward(seeds, results, arguments));
  });
  autodiff::set_custom_gradient(connect(blame, forward, gradient));
  forward.check_call();
  gradient.keep();
  return forward.call().outputs();
}

void expect_names(const TransformedCall& call, const std::vector<std::string>& expected,
                  const std::vector<std::string>& actual) {
  if (actual == expected) return;
  blame_of(call).fail<ValueError>("the arguments have the keys [{0}], but backward returned [{1}]",
                                  llvm::join(expected, ", "), llvm::join(actual, ", "));
}

}  // namespace abele::detail
