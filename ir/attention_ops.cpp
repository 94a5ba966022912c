// The types and the definitions of attention and its gradient.

#include <limits>

#include "ir/builder.h"
#include "ir/ops.h"

namespace abele::ir {
namespace {

using Sizes = llvm::SmallVector<int64_t, 4>;
using Types = llvm::SmallVectorImpl<mlir::Type>;
using Values = llvm::SmallVector<mlir::Value>;

constexpr double kHidden = -std::numeric_limits<double>::infinity();
constexpr int64_t kQueryAxis = 2;
constexpr int64_t kKeyAxis = 3;

/// For an op or its adaptor.
Attention attention_of(auto op) {
  return {op.getQ(),     op.getK(),    op.getV(),
          op.getBias(),  op.getMask(), op.getScale().convertToDouble(),
          op.getCausal()};
}

Sizes score_shape(const Attention& a) { return {a.batch(), a.heads(), a.queries(), a.keys()}; }

TensorType output_type(const Attention& a) {
  return type_of(a.q).clone({a.batch(), a.queries(), a.heads(), a.value_size()});
}

TensorType statistic_type(const Attention& a) {
  return type_of(a.q).clone({a.batch(), a.heads(), a.queries()});
}

/// Why the operands do not fit together, or null.
const char* flaw_in(const Attention& a) {
  for (const mlir::Value value : {a.q, a.k, a.v, a.bias, a.mask}) {
    if (!value) continue;
    if (rank_of(value) != 4) return "its operands need four axes";
    if (value != a.mask && element_of(value) != element_of(a.q)) return "element types differ";
  }
  if (shape_of(a.k).drop_back() != shape_of(a.v).drop_back() || shape_of(a.k)[0] != a.batch() ||
      shape_of(a.q).back() != a.key_size() || a.groups() == 0 || a.heads() % a.groups() != 0) {
    return "the shapes of q, k and v disagree";
  }
  const auto stretches = [](int64_t from, int64_t to) { return from == 1 || from == to; };
  for (const mlir::Value table : {a.bias, a.mask}) {
    if (table && !std::ranges::equal(shape_of(table), score_shape(a), stretches)) {
      return "a bias or a mask must broadcast to the scores";
    }
  }
  return nullptr;
}

/// Builds the scores and the softmax, and the products around them.
class Definition {
 public:
  Definition(Builder& builder, const Attention& attention)
      : b_(builder),
        a_(attention),
        shape_(score_shape(a_)),
        scores_(masked_scores()),
        peak_(b_.make<DetachOp>(b_.reduce(Reduction::max, scores_, kKeyAxis))),
        sees_(b_.compare(Comparison::ne, peak_, kHidden)),
        exponentials_(b_.make<ExpOp>(scores_ - along_keys(b_.mask(sees_, peak_)))),
        total_(b_.reduce(Reduction::sum, exponentials_, kKeyAxis)) {}

  Term scores() const { return scores_; }
  Term peak() const { return peak_; }
  Term total() const { return total_; }
  Term weights() const {
    return exponentials_ / along_keys(b_.select(sees_, total_, b_.constant_like(total_, 1)));
  }

  Term along_keys(mlir::Value per_query) const { return b_.spread(per_query, shape_, kKeyAxis); }

  /// Clears the queries that see no key, in a tensor like `q`.
  Term where_seeing(mlir::Value value) const {
    return b_.mask(b_.spread(b_.transpose(sees_, {0, 2, 1}), shape_of(value), 3), value);
  }

  /// A tensor like the scores, from one like `q` and one like `k`.
  Term pair_up(mlir::Value per_query, mlir::Value per_key) const {
    return b_.reshape(b_.dot(grouped(swap_length_and_heads(per_query)),
                             swap_length_and_heads(per_key), false, /*transpose_rhs=*/true),
                      shape_);
  }

  Term sum_over_keys(mlir::Value pairs, mlir::Value per_key) const {
    const Term sums = b_.dot(grouped(pairs), swap_length_and_heads(per_key));
    return swap_length_and_heads(
        b_.reshape(sums, {a_.batch(), a_.heads(), a_.queries(), shape_of(per_key).back()}));
  }

  Term sum_over_queries(mlir::Value pairs, mlir::Value per_query) const {
    return swap_length_and_heads(
        b_.dot(grouped(pairs), grouped(swap_length_and_heads(per_query)), /*transpose_lhs=*/true));
  }

 private:
  Term swap_length_and_heads(mlir::Value value) const { return b_.transpose(value, {0, 2, 1, 3}); }

  /// The queries of all heads that share their keys make one matrix, so no key is repeated.
  Term grouped(mlir::Value value) const {
    return b_.reshape(value, {a_.batch(), a_.groups(), a_.heads() / a_.groups() * a_.queries(),
                              shape_of(value).back()});
  }

  Term masked_scores() const {
    Term result = pair_up(a_.q, a_.k) * a_.scale;
    const auto keep = [&](mlir::Value visible) {
      const Term everywhere = b_.broadcast_to(visible, shape_);
      result = b_.select(everywhere, result, b_.constant_like(result, kHidden));
    };
    if (a_.bias) result = result + b_.broadcast_to(a_.bias, shape_);
    if (a_.mask) keep(a_.mask);
    if (a_.causal) {
      const auto index = [&](int64_t axis) {
        return b_.iota({a_.queries(), a_.keys()}, axis, b_.getI64Type());
      };
      const Term last_key = index(0) + static_cast<double>(a_.keys() - a_.queries());
      keep(b_.compare(Comparison::le, index(1), last_key));
    }
    return result;
  }

  Builder& b_;
  Attention a_;
  Sizes shape_;
  Term scores_;
  Term peak_;
  Term sees_;
  Term exponentials_;
  Term total_;
};

bool has_bias_for_each_query(const Attention& a) {
  return a.bias && shape_of(a.bias)[kQueryAxis] == a.queries();
}

}  // namespace

Attention AttentionOp::describe() { return attention_of(*this); }
Attention AttentionGradOp::describe() { return attention_of(*this); }

mlir::LogicalResult AttentionOp::inferReturnTypes(mlir::MLIRContext* /*context*/,
                                                  std::optional<mlir::Location> location,
                                                  Adaptor adaptor, Types& types) {
  const Attention a = attention_of(adaptor);
  if (const char* flaw = flaw_in(a)) return mlir::emitOptionalError(location, flaw);
  types.append({output_type(a), statistic_type(a), statistic_type(a)});
  return mlir::success();
}

mlir::LogicalResult AttentionGradOp::inferReturnTypes(mlir::MLIRContext* /*context*/,
                                                      std::optional<mlir::Location> location,
                                                      Adaptor adaptor, Types& types) {
  const Attention a = attention_of(adaptor);
  if (const char* flaw = flaw_in(a)) return mlir::emitOptionalError(location, flaw);
  if (adaptor.getOutput().getType() != output_type(a) ||
      adaptor.getGrad().getType() != output_type(a) ||
      adaptor.getPeak().getType() != statistic_type(a) ||
      adaptor.getTotal().getType() != statistic_type(a)) {
    return mlir::emitOptionalError(location, "its operands are not like the results of attention");
  }
  Sizes shape = score_shape(a);
  if (!has_bias_for_each_query(a)) shape[kQueryAxis] = 1;
  types.append({a.q.getType(), a.k.getType(), a.v.getType(), type_of(a.q).clone(shape)});
  return mlir::success();
}

Values AttentionOp::decompose(Builder& b) {
  const Definition forward(b, describe());
  return {forward.where_seeing(forward.sum_over_keys(forward.weights(), getV())), forward.peak(),
          forward.total()};
}

Values AttentionGradOp::decompose(Builder& b) {
  const Attention a = describe();
  const Definition forward(b, a);
  const Term weights = forward.weights();
  const Term grad = forward.where_seeing(getGrad());
  // This is the weighted mean of the weights' gradients, without a pass over them.
  const Term mean = b.transpose(b.reduce(Reduction::sum, grad * b.term(getOutput()), 3), {0, 2, 1});
  const Term of_weights = forward.pair_up(grad, a.v);
  const Term of_scores = b.mask(b.compare(Comparison::ne, forward.scores(), kHidden),
                                weights * (of_weights - forward.along_keys(mean)));
  const Term of_products = of_scores * a.scale;
  return {forward.sum_over_keys(of_products, a.k), forward.sum_over_queries(of_products, a.q),
          forward.sum_over_queries(weights, grad),
          has_bias_for_each_query(a) ? of_scores
                                     : b.reshape(b.reduce(Reduction::sum, of_scores, kQueryAxis),
                                                 shape_of(getOfScores()))};
}

}  // namespace abele::ir
