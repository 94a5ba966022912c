// The definitions of the composite ops.

#include <numbers>

#include "ir/builder.h"
#include "ir/ops.h"

namespace abele::ir {
namespace {

using Values = llvm::SmallVector<mlir::Value>;

// GELU is x/2 (1 + tanh u), which is x sigmoid(2u), with 2u = kGeluLinear x + kGeluCubic x^3.
// The second form is cheaper, and does not cancel for negative x.
constexpr double kGeluLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = kGeluLinear * 0.044715;

/// Both GELU and its gradient build this, so that one copy serves where they meet.
Term gelu_gate(Term x, Term square) {
  return x.builder().make<SigmoidOp>(x * (square * kGeluCubic + kGeluLinear));
}

Term exp(Term x) { return x.builder().make<ExpOp>(x); }
Term log(Term x) { return x.builder().make<LogOp>(x); }

/// The rows that run along one axis of a tensor.
class Rows {
 public:
  Rows(Builder& builder, mlir::Value like, int64_t axis)
      : b_(builder), shape_(shape_of(like)), axis_(axis) {}

  int64_t length() const { return shape_[axis_]; }
  Term sum(mlir::Value x) const { return b_.reduce(Reduction::sum, x, axis_); }
  Term max(mlir::Value x) const { return b_.reduce(Reduction::max, x, axis_); }
  /// Repeats one number per row along that row.
  Term spread(mlir::Value x) const { return b_.spread(x, shape_, axis_); }
  /// Moves each row's greatest element to 0, so that `exp` cannot overflow.
  Term shift(mlir::Value x) const { return b_.term(x) - spread(max(x)); }

 private:
  Builder& b_;
  llvm::ArrayRef<int64_t> shape_;
  int64_t axis_;
};

}  // namespace

Values GeluOp::decompose(Builder& b) {
  Term x = b.term(getInput());
  return {x * gelu_gate(x, x * x)};
}

Values GeluGradOp::decompose(Builder& b) {
  Term x = b.term(getInput());
  Term square = x * x;
  Term gate = gelu_gate(x, square);
  Term bell = gate * (1 - gate);
  Term cubic = x * (square * (3 * kGeluCubic) + kGeluLinear);
  // Far out, the cubic overflows where the bell has long been 0.
  Term on_bell = b.compare(Comparison::ne, bell, 0);
  return {b.term(getGrad()) * (gate + b.mask(on_bell, bell * cubic))};
}

Values SoftmaxOp::decompose(Builder& b) {
  Rows rows(b, getInput(), getAxisAttr().getInt());
  Term weights = exp(rows.shift(getInput()));
  return {weights / rows.spread(rows.sum(weights))};
}

Values SoftmaxGradOp::decompose(Builder& b) {
  Rows rows(b, getOutput(), getAxisAttr().getInt());
  Term output = b.term(getOutput());
  Term grad = b.term(getGrad());
  return {output * (grad - rows.spread(rows.sum(grad * output)))};
}

Values LogSoftmaxOp::decompose(Builder& b) {
  Rows rows(b, getInput(), getAxisAttr().getInt());
  Term shifted = rows.shift(getInput());
  return {shifted - rows.spread(log(rows.sum(exp(shifted))))};
}

Values LogSoftmaxGradOp::decompose(Builder& b) {
  Rows rows(b, getOutput(), getAxisAttr().getInt());
  Term total = rows.spread(rows.sum(getGrad()));
  return {b.term(getGrad()) - exp(b.term(getOutput())) * total};
}

Values CrossEntropyOp::decompose(Builder& b) {
  Rows rows(b, getLogits(), rank_of(getLabels()));
  Term peak = rows.max(getLogits());
  Term shifted = b.term(getLogits()) - rows.spread(peak);
  Term total = rows.sum(exp(shifted));
  // A product with the target would turn another class's -inf into NaN.
  Term expected = rows.sum(b.mask(b.one_hot(getLabels(), rows.length()), shifted));
  if (double smoothing = getSmoothing().convertToDouble(); smoothing != 0) {
    Term spread_part = rows.sum(shifted) * (smoothing / static_cast<double>(rows.length()));
    expected = expected * (1 - smoothing) + spread_part;
  }
  return {log(total) - expected, peak, total};
}

Values CrossEntropyGradOp::decompose(Builder& b) {
  Rows rows(b, getLogits(), rank_of(getLabels()));
  Term weights = exp(b.term(getLogits()) - rows.spread(getPeak()));
  Term probabilities = weights / rows.spread(getTotal());

  double smoothing = getSmoothing().convertToDouble();
  double share = smoothing / static_cast<double>(rows.length());
  Term is_label = b.one_hot(getLabels(), rows.length());
  Term on_label = b.constant_like(weights, 1 - smoothing + share);
  Term error = probabilities - b.select(is_label, on_label, b.constant_like(weights, share));
  return {rows.spread(getGrad()) * error};
}

void decompose_composites(mlir::Operation* root) {
  root->walk([](CompositeOpInterface op) {
    Builder builder(op.getLoc(), op.getOperation());
    op->replaceAllUsesWith(op.decompose(builder));
    op->erase();
  });
}

}  // namespace abele::ir
