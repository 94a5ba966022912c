#include "abele/ops/attention.h"

#include <cmath>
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
using ir::Term;

enum Axis : std::uint8_t { kBatch, kLength, kHeads, kSize };

/// `rope` keeps a frequency for each pair of channels on the host.
constexpr std::int64_t kMostChannels = 1 << 20;

Term use_heads(OpBuilder& b, std::string_view name, const Tensor& tensor) {
  const Term value = b.use(tensor, Accepts::floats);
  if (tensor.rank() != 4) {
    b.fail<ValueError>("{0} must be (batch, length, heads, size), got {1}", name, describe(value));
  }
  return value;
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

/// Gives a mask or a bias the four axes of the scores, without repeating it along them.
Term score_table(OpBuilder& b, std::string_view name, Term table, const Shape& scores) {
  detail::arrays::require_stretches(b, name, table, scores);
  Shape shape(scores.size() - ir::rank_of(table), 1);
  llvm::append_range(shape, ir::shape_of(table));
  return b.reshape(table, shape);
}

/// The angle of each pair of channels: (batch or 1, length, pairs). Whole turns are dropped in
/// float64, since float32 would be off by 0.01 at position 100,000.
Term angles(OpBuilder& b, Term like, const RopeOptions& options) {
  constexpr double kTurn = 2 * std::numbers::pi;
  const llvm::ArrayRef<std::int64_t> shape = ir::shape_of(like);
  const std::int64_t pairs = shape[kSize] / 2;
  if (options.frequencies && std::ssize(*options.frequencies) != pairs) {
    b.fail<ValueError>("{0} has {1} pairs of channels, but there are {2} frequencies",
                       describe(like), pairs, options.frequencies->size());
  }
  HostArray frequencies(float64, {pairs});
  for (const auto [i, frequency] : llvm::enumerate(frequencies.span<double>())) {
    const double exponent = -static_cast<double>(i) / static_cast<double>(pairs);
    frequency =
        (options.frequencies ? (*options.frequencies)[i] : std::pow(options.base, exponent)) /
        kTurn;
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
  const Term queries = detail::widened(given_q);
  const Term keys = detail::widened(given_k);
  const Term values = detail::widened(given_v);

  const Shape in = q.shape();
  const Shape scores{in[kBatch], in[kHeads], in[kLength], k.shape()[kLength]};
  // The definition, which the reference interpreter follows, holds these whole.
  b.type(scores, detail::dtype_in(queries.getType()));
  b.type({in[kBatch], in[kLength], in[kHeads], v.shape()[kSize]},
         detail::dtype_in(queries.getType()));
  mlir::Value bias;
  mlir::Value mask;
  if (options.bias) {
    bias = score_table(b, "bias", typed_as(b.use(*options.bias, Accepts::floats), queries), scores);
  }
  if (options.mask) {
    const Term given = b.use(*options.mask);
    if (options.mask->dtype() != bool_) {
      b.fail<TypeError>("mask must be bool, got {0}; pass additive masks as bias", describe(given));
    }
    mask = score_table(b, "mask", given, scores);
  }
  const double scale = options.scale.value_or(1 / std::sqrt(std::max<double>(in[kSize], 1)));
  const Term output = b.make<ir::AttentionOp>(queries, keys, values, bias, mask,
                                              llvm::APFloat(scale), options.causal);
  return b.finish(typed_as(output, given_q));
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
