#include "abele/ops/call.h"

#include "frontend/ops/call_builder.h"

namespace abele {

void detail::expect_outputs(const Located<Graph>& graph, std::size_t count) {
  const std::size_t actual = row_of(graph.value).declared_outputs.size();
  if (actual != count) {
    Blame{"call", graph.where}.fail<ValueError>("expected {0} outputs, but '{1}' has {2}", count,
                                                graph.value.name(), actual);
  }
}

std::vector<Tensor> detail::declared_outputs(const CallSiteInfo& site) {
  std::vector<Tensor> outputs;
  for (const std::int64_t position : row_of(site.called_graph()).declared_outputs) {
    outputs.push_back(site.parent_output(site.graph_to_parent_output_index(position)));
  }
  return outputs;
}

CallSiteInfo ops::call_with_info(const Located<Graph>& graph, const CallInputs& inputs) {
  detail::CallBuilder b("call", graph.where);
  const detail::Binding call = b.bind(graph.value, inputs);
  ir::GraphOp callee = call.row().with_signature();
  auto op = ir::CallOp::create(b, callee.getResultTypes(), callee.getSymName(), call.arguments,
                               call.by_reference());
  return b.state().wrap<CallSiteInfo>(b.finish_site(op, {}, call));
}

CallSiteInfo ops::repeat_with_info(const Located<Graph>& graph, std::int64_t repeat_count,
                                   const CallInputs& inputs) {
  detail::CallBuilder b("repeat", graph.where);
  if (repeat_count < 0) b.fail<ValueError>("the count {0} is negative", repeat_count);
  const detail::Binding body = b.bind(graph.value, inputs);
  auto op = ir::RepeatOp::create(b, b.carried_types(graph.value), body.row().op.getSymName(),
                                 repeat_count, body.arguments, body.row().declared_outputs,
                                 body.by_reference());
  return b.state().wrap<CallSiteInfo>(b.finish_site(op, {}, body));
}

}  // namespace abele
