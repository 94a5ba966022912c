// A `while_loop` whose first carried value is the verdict on the next trip.

#include "abele/ops/control_flow.h"
#include "abele/ops/io.h"
#include "frontend/lifting.h"
#include "frontend/ops/call_builder.h"

namespace abele {

std::vector<Tensor> ops::loop_while(
    const std::function<Tensor(const std::vector<Tensor>&)>& cond,
    const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& body,
    const std::vector<Tensor>& carry, Location where) {
  const detail::Blame blame{"loop_while", where};
  if (!cond || !body) blame.fail<ValueError>("a function is empty");
  const auto with_verdict = [&](std::vector<Tensor> values) {
    const Tensor verdict = cond(values);
    detail::CallBuilder(blame.function, where)
        .require_condition("the condition", detail::row_of(verdict).type);
    values.insert(values.begin(), verdict.reshape({}, where));
    return values;
  };

  const std::vector<Tensor> first = with_verdict(carry);
  std::vector<detail::InputSpec> parameters;
  parameters.reserve(first.size());
  for (const Tensor& like : first) parameters.push_back({like.spec(), {.name = "carry"}});
  const Graph trip =
      detail::trace_loop_body(blame, "loop_while", parameters, [&](llvm::ArrayRef<Tensor> inputs) {
        const std::vector<Tensor> next = body(inputs.drop_front());
        detail::check_carry(blame, carry, next);
        return with_verdict(next);
      });
  const Graph test = trip.ir().create_graph("loop_while_test", [&] {
    return identity(graph_input({}, bool_, {.name = "verdict"}, where), {}, where);
  });

  const CallInputs inputs = detail::collect_arguments(
      where, first,
      trip.handle().ir()->wrap_all<Tensor>(
          llvm::to_vector(llvm::make_first_range(detail::row_of(trip).captures))));
  {
    detail::CallBuilder rehearsal(blame.function, where);
    detail::refuse_shared_writes(rehearsal, rehearsal.bind(trip, inputs));
  }
  const std::vector<Tensor> last = while_loop({test, where}, trip, inputs);
  return {last.begin() + 1, last.end()};
}

}  // namespace abele
