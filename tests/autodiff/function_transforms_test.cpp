#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "tests/frontend/testing.h"

namespace abele::test {
namespace {

using Tensors = std::vector<Tensor>;
using Named = std::map<std::string, Tensor>;

Tensor cube(const Tensor& x) { return x * x * x; }

using Transformed = Running;

TEST_P(Transformed, GivesTheGradientInTheFormOfTheArgument) {
  const Tensor x = fed(floats({2}, {1, 2}));
  const Named params{{"w", variable(floats({2}, {3, 4}))}, {"b", variable(floats({}, {5}))}};
  const auto model = [](const Named& p, const Tensor& input, double scale) {
    return ops::sum(p.at("w") * input + p.at("b")) * scale;
  };
  const auto [loss, grads] = value_and_grad(model)(params, x, 2.0);
  expect(loss, {42});
  expect(grads.at("w"), {2, 4});
  expect(grads.at("b"), {4});

  const Tensors both =
      grad([](const Tensors& t) { return ops::sum(t[0] * t[1]); })(Tensors{x, params.at("w")});
  expect(both[0], {3, 4});
  expect(both[1], {1, 2});
}

TEST_P(Transformed, ChoosesArgumentsAndPassesOnOtherResults) {
  const Tensor a = fed(floats({}, {3}));
  const Tensor b = fed(floats({}, {5}));
  const auto fn = [](const Tensor& x, const Tensor& y, const Tensor& z) {
    return std::pair(x * x * y * z, Named{{"sum", x + y}});
  };
  const auto [value, grads] = value_and_grad<2, 0>(fn)(a, b, a);
  expect(value.first, {135});
  expect(value.second.at("sum"), {8});
  expect(std::get<0>(grads), {45});
  expect(std::get<1>(grads), {90});
  const auto [of_b, aux] = grad<1>(fn)(a, b, a);
  expect(of_b, {27});
  expect(aux.at("sum"), {8});
}

TEST_P(Transformed, ComposesWithScanAndItself) {
  const Tensor xs = fed(floats({2}, {1, 2}));
  // w^3 * (w^3 + 1) + 2, from a carry that starts at 1.
  const auto loss = [&](const Tensor& w) {
    const auto step = [&](const Tensors& carry, const Tensors& x) {
      return ScanResult{.carry = {carry[0] * recompute(cube)(w) + x[0]}};
    };
    return ops::scan(step, {constant(1.0)}, {xs}).carry[0];
  };
  const Tensor w = fed(floats({}, {2}));
  expect(grad(loss)(w), {6 * 32 + 3 * 4});
  expect(grad(grad(loss))(w), {30 * 16 + 6 * 2});
}

TEST_P(Transformed, UsesACustomGradient) {
  const Tensor gain = fed(floats({}, {10}));
  const auto floored =
      custom_gradient([](const Tensor& x, const Named& p) { return ops::floor(x * p.at("w")); },
                      [&](const Tensor& g, const Tensor& y, const Tensor& x, const Named& /*p*/) {
                        return std::tuple(g * y * gain, Named{{"w", g * x}});
                      });
  const auto loss = [&](const Tensor& x, const Named& p) { return 2 * floored(x, p); };
  const auto [value, grads] =
      value_and_grad<0, 1>(loss)(fed(floats({}, {1.5})), Named{{"w", fed(floats({}, {3}))}});
  expect(value, {8});
  expect(std::get<0>(grads), {80});
  expect(std::get<1>(grads).at("w"), {3});
}

ABELE_ON_EACH_DEVICE(Transformed);

using Transform = Building;

TEST_F(Transform, RefusesMisuseAndLeavesNothing) {
  const Tensor x = constant(floats({2}, {1, 2}));
  const Tensor whole = constant(1, {.name = "whole"});
  expect_error<ValueError>(
      "grad: the function must return one element, got float32[2]; take its sum or mean",
      [&] { grad(cube)(x); });
  expect_error<TypeError>(
      "value_and_grad: cannot differentiate with respect to 'whole', which is int32[]",
      [&] { value_and_grad(cube)(whole); });

  const auto pick = [](const Named& p) { return p.at("a"); };
  const auto misnamed = [](const Tensor& g, const auto&...) { return Named{{"b", g}}; };
  expect_error<ValueError>(
      "custom_gradient: the arguments have the keys [a], but backward returned [b]",
      [&] { custom_gradient(pick, misnamed)(Named{{"a", x}}); });
  const auto twice = [](const Tensor& g, const auto&...) { return Tensors{g, g}; };
  expect_error<ValueError>(
      "custom_gradient: the arguments hold 1 tensors, but backward returned 2 gradients",
      [&] { custom_gradient(cube, twice)(x); });
}

}  // namespace
}  // namespace abele::test
