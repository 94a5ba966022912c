// With s the scale, P = B'B, Q = AA', and Pi and Qi their damped inverses, the adjusted gradients
// are
//
//     a = Pi dA / s^2 + X A
//     b = (dB - B Pi B' dB) Qi / s^2 - B X
//
// P and Q have the squares of the factors' condition numbers, so all this is done in float64.

#include "abele/optim/lora_pro.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <vector>

#include "abele/nn/lora.h"
#include "abele/ops.h"
#include "abele/subscript.h"
#include "frontend/nn/checks.h"

namespace abele::optim {
namespace {

using nn::Adapter;
using nn::detail::Call;
using ops::matmul;
using Tensors = std::vector<Tensor>;

enum class XMode : std::uint8_t { zero, sylvester, symmetry };

struct Pair {
  Tensor a;
  Tensor b;
};

/// Of P or Q.
struct Spectrum {
  Tensor values;
  Tensor vectors;
  Tensor inverse;
};

/// 1 / t, but 0 where t is only rounding error beside the `largest` of `count` eigenvalues.
Tensor reciprocal(const Tensor& t, const Tensor& largest, std::int64_t count) {
  const Tensor counts =
      t > largest * (static_cast<double>(count) * std::numeric_limits<double>::epsilon());
  return ops::cast(counts, float64) / ops::where(counts, t, t * 0 + 1);
}

/// All that have one size go through the eigensolver together.
std::vector<Spectrum> spectra_of(const Tensors& matrices, double delta) {
  std::map<std::int64_t, Tensors> by_size;
  std::vector<std::int64_t> places;
  for (const Tensor& matrix : matrices) {
    Tensors& alike = by_size[matrix.shape().front()];
    places.push_back(std::ssize(alike));
    alike.push_back(matrix);
  }
  std::map<std::int64_t, Spectrum> batches;
  for (const auto& [size, alike] : by_size) {
    const auto [found, vectors] = ops::eigh(ops::stack(alike));
    const Tensor values = ops::relu(found);
    const Tensor factors =
        reciprocal(values + delta, ops::max(values, {.axis = 1, .keepdims = true}), size);
    const Tensor inverses =
        matmul(vectors * ops::expand_dims(factors, 1), vectors.transpose(Axes{0, 2, 1}));
    batches.emplace(size, Spectrum{values, vectors, inverses});
  }
  std::vector<Spectrum> spectra;
  for (std::size_t i = 0; i < matrices.size(); ++i) {
    const auto& [values, vectors, inverses] = batches.at(matrices[i].shape().front());
    spectra.push_back({values.at({places[i]}), vectors.at({places[i]}), inverses.at({places[i]})});
  }
  return spectra;
}

/// One adapter, as it is before the step.
struct Geometry {
  /// Takes and gives float32.
  Pair adjust(const Pair& gradients, XMode mode) const {
    const Tensor da = ops::cast(gradients.a, float64) / (scale * scale);
    const Tensor db = ops::cast(gradients.b, float64) / (scale * scale);
    const Tensor within_b = matmul(p.inverse, matmul(factors.b.T(), db));
    Pair step{matmul(p.inverse, da), matmul(db - matmul(factors.b, within_b), q.inverse)};
    if (mode != XMode::zero) {
      const Tensor x = mode == XMode::sylvester ? solve_sylvester(-matmul(step.a, factors.a.T()))
                                                : matmul(within_b, q.inverse) / -2;
      step = {step.a + matmul(x, factors.a), step.b - matmul(factors.b, x)};
    }
    return {ops::cast(step.a, float32), ops::cast(step.b, float32)};
  }

  /// The X for which P X + X Q = c.
  Tensor solve_sylvester(const Tensor& c) const {
    const Tensor sums = ops::expand_dims(p.values, 1) + q.values;
    const Tensor turned = matmul(matmul(p.vectors.T(), c), q.vectors);
    return matmul(matmul(p.vectors, turned * reciprocal(sums, ops::max(sums), c.shape().front())),
                  q.vectors.T());
  }

  Pair factors;
  double scale;
  Spectrum p;
  Spectrum q;
};

std::vector<Geometry> geometries_of(const std::vector<Adapter>& adapters, double delta) {
  std::vector<Pair> factors;
  Tensors products;
  for (const Adapter& adapter : adapters) {
    const auto& [a, b] = factors.emplace_back(
        Pair{ops::cast(adapter.a.master(), float64), ops::cast(adapter.b.master(), float64)});
    products.insert(products.end(), {matmul(b.T(), b), matmul(a, a.T())});
  }
  const std::vector<Spectrum> spectra = spectra_of(products, delta);
  std::vector<Geometry> geometries;
  geometries.reserve(adapters.size());
  for (std::size_t i = 0; i < adapters.size(); ++i) {
    geometries.push_back({factors[i], adapters[i].scale, spectra[2 * i], spectra[2 * i + 1]});
  }
  return geometries;
}

/// The gradients that A and B would have, if that of the merged weight were Adam's direction for
/// the change that `step` makes to it. `moments` points to two.
Pair through_adam(const Adapter& adapter, const Pair& step, const Rule& adam, const Tensor& count,
                  Tensor* moments) {
  const Tensor a = adapter.a.master();
  const Tensor b = adapter.b.master();
  const Tensor change = (matmul(b, step.a) + matmul(step.b, a)) * adapter.scale;
  // From 0 at a rate of -1, Adam arrives at its direction.
  Update update{.weight = constant(0.0),
                .slots = {moments[0], moments[1]},
                .gradient = change,
                .lr = constant(-1.0),
                .weight_decay = 0,
                .count = count};
  adam.apply(update);
  std::ranges::copy(update.slots, moments);
  return {matmul(b.T(), update.weight) * adapter.scale,
          matmul(update.weight, a.T()) * adapter.scale};
}

XMode x_mode_of(const LoraProOptions& options, const Call& call) {
  const std::string name = options.x_mode.value_or(options.form == "full" ? "sylvester" : "zero");
  if (name == "zero") return XMode::zero;
  if (name == "sylvester") return XMode::sylvester;
  call.require(name == "symmetry", "x_mode must be 'zero', 'sylvester' or 'symmetry', but is '",
               name, "'");
  return XMode::symmetry;
}

std::vector<Adapter> trained_adapters(const nn::Module& model, const Call& call) {
  std::vector<Adapter> adapters = nn::adapters_in(model);
  for (const Adapter& adapter : adapters) {
    call.require(adapter.a.is_frozen() == adapter.b.is_frozen(), "only one factor of '",
                 adapter.path, "' is frozen");
  }
  std::erase_if(adapters, [](const Adapter& adapter) { return adapter.a.is_frozen(); });
  call.require(!adapters.empty(), "the model has no adapter to train; see add_lora");
  return adapters;
}

Rule rule_for(const nn::Module& model, const Options& options, const LoraProOptions& own,
              Location where) {
  const Call call{"LoraPro", where};
  const bool is_full = own.form == "full";
  call.require(is_full || own.form == "sgd" || own.form == "efficient",
               "form must be 'sgd', 'efficient' or 'full', but is '", own.form, "'");
  call.require(own.delta >= 0 && std::isfinite(own.delta), "delta must be finite and not negative");
  const auto decays = [](const auto& settings) { return settings.weight_decay.value_or(0) != 0; };
  call.require(
      !is_full || (!decays(options) && std::ranges::none_of(options.groups, decays)),
      "the full form takes no weight decay, which would have to change the frozen weights");
  const std::vector<Adapter> adapters = trained_adapters(model, call);
  const Rule adam = adamw_rule(own.adam, where);

  Rule rule = own.form == "efficient" ? adam : sgd_rule();
  rule.name = call.function;
  rule.default_weight_decay = 0;
  // While B is small, A's adjusted gradient is huge. Clipped with it, SGD would leave B small.
  rule.preconditioner.follows_clipping = own.form != "efficient";
  for (const Adapter& adapter : is_full ? adapters : std::vector<Adapter>()) {
    for (const std::string& slot : adam.slots) {
      const Shape merged{adapter.b.shape().front(), adapter.a.shape().back()};
      rule.preconditioner.state.emplace_back(
          join(adapter.path, adapter.path.empty() ? "" : ".", "merged.", slot), merged);
    }
  }
  rule.preconditioner.apply = [=, mode = x_mode_of(own, call),
                               delta = own.delta](Preconditioning& work) {
    const std::vector<Geometry> geometries = geometries_of(adapters, delta);
    for (std::size_t i = 0; i < adapters.size(); ++i) {
      Tensor& da = work.gradients.at(adapters[i].a);
      Tensor& db = work.gradients.at(adapters[i].b);
      Pair gradients{da, db};
      if (is_full) {
        const Pair step = geometries[i].adjust(gradients, XMode::zero);
        gradients = through_adam(adapters[i], step, adam, work.count, &work.state[2 * i]);
      }
      const Pair step = geometries[i].adjust(gradients, mode);
      da = step.a;
      db = step.b;
    }
  };
  return rule;
}

}  // namespace

LoraPro::LoraPro(const nn::Module& model, const Options& options, const LoraProOptions& own,
                 Location where)
    : Optimizer(model.parameters(), rule_for(model, options, own, where), options, where) {}

}  // namespace abele::optim
