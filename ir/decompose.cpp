// The definitions of the composite ops. On narrow floats they work in float32, and round once.

#include <numbers>

#include "ir/builder.h"
#include "ir/normal_distribution.h"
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

Term widen(Builder& b, mlir::Value x) {
  return is_narrow_float(element_of(x)) ? b.convert(x, b.getF32Type()) : b.term(x);
}

/// The results of `op`, in its own element type.
Values finish(Builder& b, mlir::Operation* op, mlir::ValueRange results) {
  Values rounded;
  for (mlir::Value result : results) {
    rounded.push_back(b.convert(result, element_of(op->getResult(0))));
  }
  return rounded;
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
  Term x = widen(b, getInput());
  return finish(b, *this, {x * gelu_gate(x, x * x)});
}

Values GeluGradOp::decompose(Builder& b) {
  Term x = widen(b, getInput());
  Term square = x * x;
  Term gate = gelu_gate(x, square);
  Term bell = gate * (1 - gate);
  Term cubic = x * (square * (3 * kGeluCubic) + kGeluLinear);
  // Far out, the cubic overflows where the bell has long been 0.
  Term on_bell = b.compare(Comparison::ne, bell, 0);
  return finish(b, *this, {widen(b, getGrad()) * (gate + b.mask(on_bell, bell * cubic))});
}

Values GeluErfOp::decompose(Builder& b) {
  Term x = widen(b, getInput());
  return finish(b, *this, {x * normal_distribution(x)});
}

Values GeluErfGradOp::decompose(Builder& b) {
  Term x = widen(b, getInput());
  Term density = normal_density(x);
  Term on_bell = b.compare(Comparison::ne, density, 0);
  Term slope = normal_distribution(x) + b.mask(on_bell, x * density);
  return finish(b, *this, {widen(b, getGrad()) * slope});
}

Values SoftmaxOp::decompose(Builder& b) {
  Rows rows(b, getInput(), getAxisAttr().getInt());
  Term weights = exp(rows.shift(widen(b, getInput())));
  return finish(b, *this, {weights / rows.spread(rows.sum(weights))});
}

Values SoftmaxGradOp::decompose(Builder& b) {
  Rows rows(b, getOutput(), getAxisAttr().getInt());
  Term output = widen(b, getOutput());
  Term grad = widen(b, getGrad());
  return finish(b, *this, {output * (grad - rows.spread(rows.sum(grad * output)))});
}

Values LogSoftmaxOp::decompose(Builder& b) {
  Rows rows(b, getInput(), getAxisAttr().getInt());
  Term shifted = rows.shift(widen(b, getInput()));
  return finish(b, *this, {shifted - rows.spread(log(rows.sum(exp(shifted))))});
}

Values LogSoftmaxGradOp::decompose(Builder& b) {
  Rows rows(b, getOutput(), getAxisAttr().getInt());
  Term grad = widen(b, getGrad());
  Term total = rows.spread(rows.sum(grad));
  return finish(b, *this, {grad - exp(widen(b, getOutput())) * total});
}

Values CrossEntropyOp::decompose(Builder& b) {
  Rows rows(b, getLogits(), rank_of(getLabels()));
  Term logits = widen(b, getLogits());
  Term peak = rows.max(logits);
  Term shifted = logits - rows.spread(peak);
  Term total = rows.sum(exp(shifted));
  // A product with the target would turn another class's -inf into NaN.
  Term expected = rows.sum(b.mask(b.one_hot(getLabels(), rows.length()), shifted));
  if (double smoothing = getSmoothing().convertToDouble(); smoothing != 0) {
    Term spread_part = rows.sum(shifted) * (smoothing / static_cast<double>(rows.length()));
    expected = expected * (1 - smoothing) + spread_part;
  }
  return finish(b, *this, {log(total) - expected, peak, total});
}

Values CrossEntropyGradOp::decompose(Builder& b) {
  Rows rows(b, getLogits(), rank_of(getLabels()));
  Term peak = rows.spread(widen(b, getPeak()));
  Term weights = exp(widen(b, getLogits()) - peak);
  // The peak is exact in any type, but a narrow total was rounded, and may have overflowed.
  Term total = is_narrow_float(element_of(getTotal())) ? rows.sum(weights) : b.term(getTotal());
  Term probabilities = weights / rows.spread(total);

  double smoothing = getSmoothing().convertToDouble();
  double share = smoothing / static_cast<double>(rows.length());
  Term is_label = b.one_hot(getLabels(), rows.length());
  Term on_label = b.constant_like(weights, 1 - smoothing + share);
  Term error = probabilities - b.select(is_label, on_label, b.constant_like(weights, share));
  return finish(b, *this, {rows.spread(widen(b, getGrad())) * error});
}

Values OwnRowOp::decompose(Builder& b) { return {b.take(getInput(), getMember(), 0)}; }

// A copy, since as built the result is storage of its own.
Values SurrogateOp::decompose(Builder& b) { return {b.make<CopyOp>(getValue())}; }

void decompose_composites(mlir::Operation* root, llvm::function_ref<bool(mlir::Operation*)> stays) {
  root->walk([&](CompositeOpInterface op) {
    if (stays && stays(op)) return;
    Builder builder(op.getLoc(), op.getOperation());
    op->replaceAllUsesWith(op.decompose(builder));
    op->erase();
  });
}

}  // namespace abele::ir
