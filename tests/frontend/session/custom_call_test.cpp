// What differs in C++. tests/python/test_custom_call.py has the rules.

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/frontend/session/allocations.h"
#include "tests/frontend/testing.h"

namespace abele::test {
namespace {

using CustomCall = Running;
ABELE_ON_EACH_DEVICE(CustomCall);

int scale(const AbeleCall* call) {
  const auto* x = static_cast<const float*>(call->inputs[0].data);
  auto* y = static_cast<float*>(call->outputs[0].data);
  const auto factor = static_cast<float>(abele_attribute(call, "factor")->reals[0]);
  for (std::int64_t i = 0; i < call->outputs[0].count; ++i) y[i] = factor * x[i];
  return 0;
}

Tensor scaled(const Tensor& x, const ops::KernelAttribute& factor) {
  register_kernel("scale", "cpu", scale);
  return ops::custom_call("scale", {x}, {x.spec()}, {{"factor", factor}})[0];
}

TEST_P(CustomCall, ReadsAnIntegerAsARealNumber) {
  const Tensor x = fed(floats({3}, {1, 2, 3}));
  expect(scaled(x, 2), {2, 4, 6});
  expect(scaled(x + 1, 0.5), {1, 1.5, 2});
}

using Texts = std::map<std::string, std::string>;

int describe_attributes(const AbeleCall* call) {
  Texts& texts = *static_cast<Texts*>(call->user_data);
  for (const AbeleAttribute& each : std::span(call->attributes, call->attribute_count)) {
    std::string& text = texts[each.name];
    if (each.text != nullptr) text = each.text;
    for (std::int64_t i = 0; each.reals != nullptr && i < each.count; ++i) {
      text += each.integers != nullptr ? std::to_string(each.integers[i]) + ";"
                                       : std::to_string(each.reals[i]) + ";";
    }
  }
  return abele_attribute(call, "absent") == nullptr ? 0 : 1;
}

TEST_P(CustomCall, TakesEachKindOfAttribute) {
  Texts texts;
  register_kernel("describe", "cpu", describe_attributes, {.user_data = &texts, .replace = true});
  const ops::KernelAttributes attributes{{"int", 3},
                                         {"bool", true},
                                         {"float", 0.5F},
                                         {"text", "same"},
                                         {"ints", std::vector<std::int64_t>{1, 2}},
                                         {"reals", std::vector{1.0, 2.5}}};
  ops::custom_call("describe", {}, {}, attributes, {.has_effects = true});
  compile().run();
  EXPECT_EQ(texts, (Texts{{"int", "3;"},
                          {"bool", "1;"},
                          {"float", "0.500000;"},
                          {"text", "same"},
                          {"ints", "1;2;"},
                          {"reals", "1.000000;2.500000;"}}));
}

int throw_error(const AbeleCall* /*call*/) { throw std::out_of_range("no such row"); }

TEST_P(CustomCall, ReportsAnExceptionAsTheKernelsFailure) {
  register_kernel("throw", "cpu", throw_error);
  ops::custom_call("throw", {}, {}, {}, {.has_effects = true});
  const std::string line = std::to_string(__LINE__ - 1);
  EXPECT_THAT(
      [&] { compile().run(); },
      testing::ThrowsMessage<RuntimeError>(
          "custom_call: the kernel 'throw' failed: no such row (" __FILE__ ":" + line + ")"));
}

TEST_F(Building, ACustomCallAllocatesNothingInAStep) {
  const Tensor w = variable(floats({2}, {1, 3}));
  const DeviceToHostStream stream = d2h_stream({2}, float32);
  ops::host_store(stream, scaled(w, 2));
  Session session(ir);
  Floats result(2);
  auto step = session.bind({}, {{stream, MutableHostView(result, {2})}});
  step.run();

  const std::int64_t before = allocations();
  step.run();
  EXPECT_EQ(allocations(), before);
  EXPECT_EQ(result, (Floats{2, 6}));
}

}  // namespace
}  // namespace abele::test
