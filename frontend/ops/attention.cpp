#include "abele/ops/attention.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "frontend/ops/arrays.h"
#include "frontend/ops/widened.h"

namespace abele::ops {
namespace {

using detail::Accepts;
using detail::describe;
using detail::OpBuilder;
using detail::typed_as;
using detail::arrays::stretched;
using ir::Comparison;
using ir::Term;

enum Axis : std::uint8_t { kBatch, kLength, kHeads, kSize };

constexpr double kHidden = -std::numeric_limits<double>::infinity();
/// `rope` keeps a frequency for each pair of channels on the host.
constexpr std::int64_t kMostChannels = 1 << 20;

Term use_heads(OpBuilder& b, std::string_view name, const Tensor& tensor) {
  const Term value = b.use(tensor, Accepts::floats);
  if (tensor.rank() != 4) {
    b.fail<ValueError>("{0} must be (batch, length, heads, size), got {1}", name, describe(value));
  }
  return value;
}

Term swap_length_and_heads(Term value) {
  return value.builder().transpose(value, {kBatch, kHeads, kLength, kSize});
}

void check_shapes(const OpBuilder& b, Term q, Term k, Term v) {
  const auto require = [&](bool holds, std::string_view problem) {
    if (holds) return;
    b.fail<ValueError>("{0}: q {1}, k {2}, v {3}", problem, describe(q), describe(k), describe(v));
  };
  const auto queries = ir::shape_of(q);
  const auto keys = ir::shape_of(k);
  require(keys.drop_back() == ir::shape_of(v).drop_back(), "k and v differ before their last axis");
  require(queries[kBatch] == keys[kBatch], "batch sizes differ");
  require(queries[kSize] == keys[kSize], "the head sizes of q and k differ");
  require(keys[kHeads] > 0 && queries[kHeads] % keys[kHeads] == 0,
          "the heads of k do not divide those of q");
}

/// `scores` is (batch, heads, queries, keys). Hidden ones become minus infinity.
Term biased_and_masked(OpBuilder& b, Term scores, const AttentionOptions& options) {
  const llvm::ArrayRef<std::int64_t> shape = ir::shape_of(scores);
  const auto keep = [&](Term visible) {
    const Term everywhere = b.broadcast_to(visible, shape);
    scores = b.select(everywhere, scores, b.constant_like(scores, kHidden));
  };
  if (options.bias) {
    const Term bias = typed_as(b.use(*options.bias, Accepts::floats), scores);
    scores = scores + stretched(b, "bias", bias, shape);
  }
  if (options.mask) {
    const Term mask = b.use(*options.mask);
    if (options.mask->dtype() != bool_) {
      b.fail<TypeError>("mask must be bool, got {0}; pass additive masks as bias", describe(mask));
    }
    keep(stretched(b, "mask", mask, shape));
  }
  if (options.causal) {
    const auto lead = static_cast<double>(shape[3] - shape[2]);
    const Term last_key = b.iota(shape.take_back(2), 0, b.getI64Type()) + lead;
    keep(b.compare(Comparison::le, b.iota(shape.take_back(2), 1, b.getI64Type()), last_key));
  }
  return scores;
}

/// The angle of each pair of channels: (batch or 1, length, pairs). Whole turns are dropped in
/// float64, since float32 would be off by 0.01 at position 100,000.
Term angles(OpBuilder& b, Term like, const RopeOptions& options) {
  constexpr double kTurn = 2 * std::numbers::pi;
  const llvm::ArrayRef<std::int64_t> shape = ir::shape_of(like);
  const std::int64_t pairs = shape[kSize] / 2;
  HostArray frequencies(float64, {pairs});
  for (const auto [i, frequency] : llvm::enumerate(frequencies.span<double>())) {
    const double exponent = -static_cast<double>(i) / static_cast<double>(pairs);
    frequency = std::pow(options.base, exponent) / kTurn;
  }
  const Term given = options.positions ? b.use(*options.positions, Accepts::integers)
                                       : b.iota(shape[kLength], 0, b.getI64Type());
  const Shape rows{ir::rank_of(given) < 2 ? 1 : shape[kBatch], shape[kLength]};
  const Shape table{rows[0], rows[1], pairs};
  const Term positions =
      b.spread(detail::floating(stretched(b, "positions", given, rows)), table, 2);
  const Term turns = positions * b.broadcast_to(b.add_constant(std::move(frequencies)), table);
  return typed_as((turns - b.make<ir::RoundOp>(turns)) * kTurn, like);
}

}  // namespace

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options,
                 Location where) {
  OpBuilder b("attention", where);
  const Term given_q = use_heads(b, "q", q);
  const Term given_k = use_heads(b, "k", k);
  const Term given_v = use_heads(b, "v", v);
  b.require_same_dtype(given_q, given_k);
  b.require_same_dtype(given_q, given_v);
  check_shapes(b, given_q, given_k, given_v);
  const Term queries = swap_length_and_heads(detail::widened(given_q));
  const Term keys = swap_length_and_heads(detail::widened(given_k));
  const Term values = swap_length_and_heads(detail::widened(given_v));

  // The queries of all heads that share their keys make one matrix, so no key is repeated.
  const Shape in = q.shape();
  const std::int64_t groups = k.shape()[kHeads];
  const auto grouped = [&](Term value) {
    return b.reshape(
        value, {in[kBatch], groups, in[kHeads] / groups * in[kLength], ir::shape_of(value).back()});
  };
  const auto by_head = [&](std::int64_t size) {
    const DType dtype = detail::dtype_in(queries.getType());
    return b.type({in[kBatch], in[kHeads], in[kLength], size}, dtype).getShape();
  };
  const auto score_shape = by_head(k.shape()[kLength]);
  const auto result_shape = by_head(v.shape()[kSize]);
  const auto attend = [&](Term scores) {
    return b.reshape(b.dot(grouped(b.make<ir::SoftmaxOp>(scores, kSize)), values), result_shape);
  };
  const auto finish = [&](Term result) {
    return b.finish(typed_as(swap_length_and_heads(result), given_q));
  };

  const double scale = options.scale.value_or(1 / std::sqrt(std::max<double>(in[kSize], 1)));
  const Term products = b.dot(grouped(queries), keys, false, /*transpose_rhs=*/true);
  const Term scores = biased_and_masked(b, b.reshape(products, score_shape) * scale, options);
  const bool causal_hides_a_row = options.causal && in[kLength] > score_shape.back();
  if (!options.mask && !options.bias && !causal_hides_a_row) return finish(attend(scores));

  // A hidden row is replaced before the softmax too, or its NaNs would reach the gradients.
  const Term sees = b.compare(Comparison::ne, b.reduce(ir::Reduction::max, scores, kSize), kHidden);
  const Term result = attend(b.mask(b.spread(sees, score_shape, kSize), scores));
  return finish(b.mask(b.spread(sees, result_shape, kSize), result));
}

Tensor rope(const Tensor& t, const RopeOptions& options, Location where) {
  OpBuilder b("rope", where);
  const Term input = use_heads(b, "t", t);
  const Shape shape = t.shape();
  if (shape[kSize] % 2 != 0) b.fail<ValueError>("the last size of {0} is odd", describe(input));
  if (shape[kSize] > kMostChannels) {
    b.fail<ValueError>("the last size of {0} is above the limit of {1}", describe(input),
                       kMostChannels);
  }
  if (!(options.base > 0)) {
    b.fail<ValueError>("base must be positive, got {0}", describe(options.base));
  }
  const Term value = detail::widened(input);
  const Term angle = angles(b, value, options);

  const std::int64_t pair_axis = options.interleaved ? kSize + 1 : kSize;
  Shape paired{shape[kBatch], shape[kLength], shape[kHeads], shape[kSize] / 2};
  paired.insert(paired.begin() + pair_axis, 2);
  const auto everywhere = [&](Term table) {
    const Term rows = b.broadcast_to(table, {shape[kBatch], shape[kLength], shape[kSize] / 2});
    return b.spread(rows, paired, {kHeads, pair_axis});
  };
  const Term x = b.reshape(value, paired);
  const Term sign = b.iota(paired, pair_axis, ir::element_of(x)) * 2.0 - 1.0;
  const Term along = x * everywhere(b.make<ir::CosOp>(angle));
  const Term partner = b.flip(x, pair_axis) * sign;
  const Term across = partner * everywhere(b.make<ir::SinOp>(angle));
  return b.finish(typed_as(b.reshape(along + across, shape), input));
}

}  // namespace abele::ops
