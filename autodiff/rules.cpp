#include "autodiff/rules.h"

#include "llvm/ADT/TypeSwitch.h"

// A rule uses forward values freely and serves every operand: what proves unneeded is dropped.
namespace abele::autodiff {
namespace {

using ir::Comparison;
using ir::Term;

/// `g` where `condition` fails, and 0 where it holds.
Term unless(mlir::Value condition, Term g) {
  return g.builder().select(condition, g.builder().constant_like(g, 0), g);
}

Gradients of_abs(Term g, Term x) {
  ir::Builder& b = g.builder();
  const Term positive = b.compare(Comparison::gt, x, 0.0);
  const Term negative = b.compare(Comparison::lt, x, 0.0);
  return {b.select(positive, g, b.mask(negative, -g))};
}

/// An operand gets nothing if it `loses` to the other, and half in a tie.
Gradients of_extreme(Term g, Term lhs, Term rhs, Comparison loses) {
  ir::Builder& b = g.builder();
  const Term half = g * 0.5;
  const Term share = b.select(b.compare(Comparison::eq, lhs, rhs), half, g);
  return {unless(b.compare(loses, lhs, rhs), share), unless(b.compare(loses, rhs, lhs), share)};
}

Gradients of_div(Term g, Term divisor, Term quotient) {
  const Term of_dividend = g / divisor;
  return {of_dividend, -(of_dividend * quotient)};
}

Gradients of_reduce(Term g, ir::ReduceOp op) {
  ir::Builder& b = g.builder();
  const auto spread = [&](mlir::Value value) {
    return b.spread(value, ir::shape_of(op.getInput()), op.getAxes());
  };
  if (op.getKind() == ir::Reduction::sum) return {spread(g)};
  // A NaN wins too, though it equals nothing.
  const Term x = b.term(op.getInput());
  const Term wins = b.make<ir::OrOp>(b.compare(Comparison::eq, x, spread(op.getResult())),
                                     b.compare(Comparison::ne, x, x));
  const Term ties = b.reduce(ir::Reduction::sum, b.convert(wins, ir::element_of(g)), op.getAxes());
  return {b.mask(wins, spread(g / ties))};
}

Gradients of_dot(Term g, ir::DotOp op) {
  ir::Builder& b = g.builder();
  const mlir::Value lhs = op.getLhs();
  const mlir::Value rhs = op.getRhs();
  const bool lhs_turned = op.getTransposeLhs();
  const bool rhs_turned = op.getTransposeRhs();
  return {lhs_turned ? b.dot(rhs, g, rhs_turned, true) : b.dot(g, rhs, false, !rhs_turned),
          rhs_turned ? b.dot(g, lhs, true, lhs_turned) : b.dot(lhs, g, !lhs_turned, false)};
}

/// Second derivatives reach the logits through `total` too. `peak` counts as a constant, which is
/// exact, because its users would give the same result for any shift.
Gradients of_cross_entropy(ir::Builder& b, ir::CrossEntropyOp op, const Gradients& of_results) {
  const Term logits = b.term(op.getLogits());
  mlir::Value gradient;
  if (const mlir::Value of_loss = of_results.front()) {
    gradient = b.make<ir::CrossEntropyGradOp>(logits, op.getLabels(), op.getPeak(), op.getTotal(),
                                              of_loss, op.getSmoothingAttr());
  }
  if (const mlir::Value of_total = of_results.back()) {
    const auto spread = [&](mlir::Value value) {
      return b.spread(value, ir::shape_of(logits), {ir::rank_of(logits) - 1});
    };
    const Term weights = b.make<ir::ExpOp>(logits - spread(op.getPeak()));
    const Term through_total = weights * spread(of_total);
    gradient = gradient ? b.term(gradient) + through_total : through_total;
  }
  return {gradient};
}

}  // namespace

std::optional<Gradients> apply_rule(ir::Builder& b, mlir::Operation* op,
                                    const Gradients& of_results) {
  using G = Gradients;
  if (op->getNumOperands() == 0) return G{};
  // y = op(x, ..., z), and g is the gradient of y.
  const Term x = b.term(op->getOperands().front());
  const Term z = b.term(op->getOperands().back());
  const Term y = b.term(op->getResult(0));
  const Term g = b.term(of_results.front());

  return llvm::TypeSwitch<mlir::Operation*, std::optional<G>>(op)
      .Case([&](ir::CopyOp) { return G{g}; })
      .Case([&](ir::DetachOp) { return G{}; })
      .Case([&](ir::ConvertOp) { return G{b.convert(g, ir::element_of(x))}; })
      .Case([&](ir::NegOp) { return G{-g}; })
      .Case([&](ir::AbsOp) { return of_abs(g, x); })
      .Case([&](ir::SqrtOp) { return G{g / (y + y)}; })
      .Case([&](ir::ExpOp) { return G{g * y}; })
      .Case([&](ir::Expm1Op) { return G{g * b.make<ir::ExpOp>(x)}; })
      .Case([&](ir::LogOp) { return G{g / x}; })
      .Case([&](ir::TanhOp) { return G{g * (1.0 - y * y)}; })
      .Case([&](ir::SigmoidOp) { return G{g * (y * (1.0 - y))}; })
      .Case([&](ir::AddOp) { return G{g, g}; })
      .Case([&](ir::SubOp) { return G{g, -g}; })
      .Case([&](ir::MulOp) { return G{g * z, g * x}; })
      .Case([&](ir::DivOp) { return of_div(g, z, y); })
      .Case([&](ir::MaxOp) { return of_extreme(g, x, z, Comparison::lt); })
      .Case([&](ir::MinOp) { return of_extreme(g, x, z, Comparison::gt); })
      .Case([&](ir::SelectOp) { return G{mlir::Value(), b.mask(x, g), unless(x, g)}; })
      .Case([&](ir::ReshapeOp) { return G{b.reshape(g, ir::shape_of(x))}; })
      .Case([&](ir::TransposeOp t) { return G{b.transpose(g, ir::inverse(t.getPermutation()))}; })
      .Case([&](ir::BroadcastOp t) {
        return G{b.reduce(ir::Reduction::sum, g, ir::other_axes(t.getAxes(), ir::rank_of(y)))};
      })
      .Case([&](ir::ReduceOp reduce) { return of_reduce(g, reduce); })
      .Case([&](ir::DotOp dot) { return of_dot(g, dot); })
      .Case([&](ir::GeluOp) { return G{b.make<ir::GeluGradOp>(x, g)}; })
      .Case([&](ir::SoftmaxOp s) { return G{b.make<ir::SoftmaxGradOp>(y, g, s.getAxis())}; })
      .Case([&](ir::LogSoftmaxOp s) { return G{b.make<ir::LogSoftmaxGradOp>(y, g, s.getAxis())}; })
      .Case([&](ir::CrossEntropyOp loss) { return of_cross_entropy(b, loss, of_results); })
      .Default([](mlir::Operation*) { return std::nullopt; });
}

}  // namespace abele::autodiff
