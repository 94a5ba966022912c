#include "autodiff/rules.h"

#include <algorithm>
#include <cstdlib>
#include <numbers>

#include "ir/normal_distribution.h"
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

/// The derivatives of the fit that defines it would be less accurate than the fit.
Gradients of_gelu_erf_grad(Term g, ir::GeluErfGradOp op) {
  ir::Builder& b = g.builder();
  const mlir::Type element = ir::element_of(g);
  const Term x = b.convert(op.getInput(), element.isF64() ? element : b.getF32Type());
  const Term density = ir::normal_density(x);
  const Term on_bell = b.compare(Comparison::ne, density, 0.0);
  const Term curvature = b.convert(b.mask(on_bell, density * (2.0 - x * x)), element);
  return {g * b.term(op.getGrad()) * curvature, b.make<ir::GeluErfGradOp>(op.getInput(), g)};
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

Gradients of_rem(Term g, Term dividend, Term divisor, Term remainder) {
  const Term quotient = g.builder().make<ir::RoundOp>((dividend - remainder) / divisor);
  return {g, -(g * quotient)};
}

/// Where a formula would be 0 times infinity and its limit is 0, it gets a base of 1 instead.
Gradients of_pow(Term g, Term base, Term exponent, Term power) {
  ir::Builder& b = g.builder();
  const auto base_unless_exponent = [&](Comparison to_zero) {
    const Term is_singular =
        b.make<ir::AndOp>(b.compare(Comparison::eq, base, 0.0), b.compare(to_zero, exponent, 0.0));
    return b.select(is_singular, b.constant_like(base, 1), base);
  };
  const Term lowered = b.make<ir::PowOp>(base_unless_exponent(Comparison::eq), exponent - 1.0);
  const Term logarithm = b.make<ir::LogOp>(base_unless_exponent(Comparison::ge));
  return {g * (exponent * lowered), g * (power * logarithm)};
}

/// Where `x` is the `extreme` of its group. A NaN wins too, though it equals nothing.
Term wins(Term x, mlir::Value extreme) {
  ir::Builder& b = x.builder();
  return b.make<ir::OrOp>(b.compare(Comparison::eq, x, extreme), b.compare(Comparison::ne, x, x));
}

/// Each element combined with all those after it.
Term cumulate_from_end(ir::Reduction kind, Term x, int64_t axis) {
  ir::Builder& b = x.builder();
  return b.flip(b.make<ir::CumulateOp>(kind, b.flip(x, axis), axis), axis);
}

/// Moves the elements `distance` places up `axis`, and fills the gap with `number`.
Term shift(Term x, int64_t axis, int64_t distance, double number) {
  ir::Builder& b = x.builder();
  const int64_t kept = ir::shape_of(x)[axis] - std::abs(distance);
  const Term filled = b.constant_like(x, number);
  if (kept <= 0) return filled;
  llvm::SmallVector<int64_t> starts(ir::rank_of(x), 0);
  starts[axis] = std::max<int64_t>(distance, 0);
  return b.insert(filled, b.slice_axis(x, axis, starts[axis] - distance, kept), starts,
                  llvm::SmallVector<int64_t>(starts.size(), 1));
}

/// The product of the other factors is that of those before times that of those after. With no
/// division, zeros need no care.
Term of_product(Term g, Term x, llvm::ArrayRef<int64_t> axes) {
  ir::Builder& b = g.builder();
  if (axes.empty()) return g;
  // One axis at a time, which needs no transpose.
  const int64_t axis = axes.back();
  const Term of_partial = of_product(g, b.reduce(ir::Reduction::prod, x, {axis}), axes.drop_back());
  const Term before = b.make<ir::CumulateOp>(ir::Reduction::prod, shift(x, axis, 1, 1), axis);
  const Term after = cumulate_from_end(ir::Reduction::prod, shift(x, axis, -1, 1), axis);
  return b.spread(of_partial, ir::shape_of(x), {axis}) * (before * after);
}

/// The gradient is s[i] times the product before i, where s[i] = g[i] + x[i + 1] * s[i + 1]. That
/// recurrence is solved by doubling, again without a division.
Term of_running_product(Term g, Term x, Term y, int64_t axis) {
  Term factor = shift(x, axis, -1, 0);
  for (int64_t reach = 1; reach < ir::shape_of(x)[axis]; reach *= 2) {
    g = g + factor * shift(g, axis, -reach, 0);
    factor = factor * shift(factor, axis, -reach, 0);
  }
  return g * shift(y, axis, 1, 1);
}

Gradients of_cumulate(Term g, ir::CumulateOp op) {
  ir::Builder& b = g.builder();
  const Term x = b.term(op.getInput());
  const int64_t axis = op.getAxisAttr().getInt();
  if (op.getKind() == ir::Reduction::sum) return {cumulate_from_end(ir::Reduction::sum, g, axis)};
  if (op.getKind() == ir::Reduction::prod) return {of_running_product(g, x, b.term(op), axis)};
  // A running extreme is the element that last matched it.
  const Term matches = b.mask(wins(x, op), b.iota(ir::shape_of(x), axis, b.getI64Type()));
  const Term sources = b.make<ir::CumulateOp>(ir::Reduction::max, matches, axis);
  return {b.scatter(b.constant_like(g, 0), sources, g, axis, ir::Reduction::sum)};
}

Gradients of_reduce(Term g, ir::ReduceOp op) {
  ir::Builder& b = g.builder();
  const Term x = b.term(op.getInput());
  const auto spread = [&](mlir::Value value) {
    return b.spread(value, ir::shape_of(x), op.getAxes());
  };
  if (op.getKind() == ir::Reduction::sum) return {spread(g)};
  if (op.getKind() == ir::Reduction::prod) return {of_product(g, x, op.getAxes())};
  const Term won = wins(x, spread(op.getResult()));
  const Term ties = b.reduce(ir::Reduction::sum, b.convert(won, ir::element_of(g)), op.getAxes());
  return {b.mask(won, spread(g / ties))};
}

Term zeros_for(mlir::Value value, Term g) {
  return g.builder().constant(ir::type_of(value).clone(ir::element_of(g)), 0);
}

Gradients of_insert(Term g, ir::InsertOp op) {
  ir::Builder& b = g.builder();
  return {b.insert(g, zeros_for(op.getUpdate(), g), op.getStarts(), op.getSteps()),
          b.slice(g, op.getStarts(), ir::shape_of(op.getUpdate()), op.getSteps())};
}

Gradients of_scatter(Term g, ir::ScatterOp op) {
  ir::Builder& b = g.builder();
  const mlir::Value indices = op.getIndices();
  const Term updates = b.term(op.getUpdates());
  const int64_t axis = op.getAxisAttr().getInt();
  const auto at_updates = [&](mlir::Value value) { return b.gather(value, indices, axis); };

  if (op.getKind() == ir::Reduction::sum) return {g, mlir::Value(), at_updates(g)};
  if (op.getKind() == ir::Reduction::prod) {
    // Zeros are counted apart, so that the other factors can be had by division.
    const Term is_zero = b.compare(Comparison::eq, updates, 0.0);
    const Term zero = b.convert(is_zero, b.getI32Type());
    const Term zeros = b.scatter(zeros_for(g, zero), indices, zero, axis, ir::Reduction::sum);
    const Term factors = b.select(is_zero, b.constant_like(updates, 1), updates);
    const Term rest = b.scatter(op.getDestination(), indices, factors, axis, ir::Reduction::prod);
    return {
        b.scatter(g, indices, updates, axis, ir::Reduction::prod), mlir::Value(),
        b.mask(b.compare(Comparison::eq, at_updates(zeros), zero), at_updates(g * rest) / factors)};
  }
  if (op.getKind()) {
    const Term kept = wins(b.term(op.getDestination()), op);
    const Term won = wins(updates, at_updates(op));
    const Term ties = b.scatter(b.convert(kept, ir::element_of(g)), indices,
                                b.convert(won, ir::element_of(g)), axis, ir::Reduction::sum);
    const Term share = g / ties;
    return {b.mask(kept, share), mlir::Value(), b.mask(won, at_updates(share))};
  }

  Term of_updates = at_updates(g);
  if (ir::shape_of(updates)[axis] > 1) {
    // Of several updates to one element, only the last is seen.
    const Term turn = b.iota(ir::shape_of(updates), axis, b.getI32Type());
    const Term last = b.scatter(zeros_for(g, turn), indices, turn, axis);
    of_updates = b.mask(b.compare(Comparison::eq, at_updates(last), turn), of_updates);
  }
  return {b.scatter(g, indices, zeros_for(updates, g), axis), mlir::Value(), of_updates};
}

/// The three kinds are the derivatives of one trilinear form in x, w and y. So with `g` in the
/// place of the result, each operand's gradient is the kind that computes that operand.
Gradients of_convolution(Term g, ir::ConvolutionOp op) {
  using Kind = ir::ConvolutionKind;
  const Kind own = op.getKind();
  const mlir::Value x = own == Kind::input_grad ? g : op.getX();
  const mlir::Value w = own == Kind::weight_grad ? g : op.getW();
  const mlir::Value y = own == Kind::forward ? g : op.getY();
  const auto convolve = [&](Kind kind, mlir::Value like, mlir::Value lhs, mlir::Value rhs) {
    return g.builder().make<ir::ConvolutionOp>(like.getType(), kind, lhs, rhs, op.getStrides(),
                                               op.getDilations(), op.getPadLow(), op.getGroups());
  };
  return {own == Kind::input_grad ? convolve(Kind::forward, y, x, w)
                                  : convolve(Kind::input_grad, x, y, w),
          own == Kind::weight_grad ? convolve(Kind::forward, y, x, w)
                                   : convolve(Kind::weight_grad, w, x, y)};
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

/// Builds collectives over one grouping.
struct Group {
  llvm::ArrayRef<int64_t> groups;

  Term make(ir::CollectiveKind kind, Term x, llvm::ArrayRef<int64_t> shape,
            std::optional<ir::Reduction> reduction = {},
            mlir::DenseI64ArrayAttr routes = {}) const {
    ir::Builder& b = x.builder();
    return b.make<ir::CollectiveOp>(
        ir::type_of(x).clone(shape), kind, x, groups,
        reduction ? ir::ReductionAttr::get(b.getContext(), *reduction) : nullptr, routes);
  }

  Term all_reduce(ir::Reduction reduction, Term x) const {
    return make(ir::CollectiveKind::all_reduce, x, ir::shape_of(x), reduction);
  }

  Term all_gather(Term x, mlir::Value like) const {
    return make(ir::CollectiveKind::all_gather, x, ir::shape_of(like));
  }
};

/// What is differentiated is the sum of all replicas' losses, so each sends its gradient back to
/// those that its result came from.
Term of_collective(Term g, Term x, Term y, ir::CollectiveOp op) {
  using Kind = ir::CollectiveKind;
  ir::Builder& b = g.builder();
  const Group group{op.getGroups()};
  const llvm::ArrayRef<int64_t> shape = ir::shape_of(x);
  if (op.getKind() == Kind::all_to_all) return group.make(Kind::all_to_all, g, shape);
  if (op.getKind() == Kind::all_gather) {
    return group.make(Kind::reduce_scatter, g, shape, ir::Reduction::sum);
  }
  if (op.getKind() == Kind::permute) {
    llvm::SmallVector<int64_t> back(op.getRoutesAttr().asArrayRef());
    for (size_t i = 0; i < back.size(); i += 2) std::swap(back[i], back[i + 1]);
    return group.make(Kind::permute, g, shape, {}, b.getDenseI64ArrayAttr(back));
  }

  const bool scatters = op.getKind() == Kind::reduce_scatter;
  if (op.getReduction() == ir::Reduction::prod) {
    // Each member gets all the factors of its result, and returns their gradients.
    if (scatters) {
      const Term factors = group.make(Kind::all_to_all, x, shape);
      return group.make(Kind::all_to_all, of_product(g, factors, {0}), shape);
    }
    llvm::SmallVector<int64_t> stacked{op.getGroupSize()};
    stacked.append(shape.begin(), shape.end());
    const Term factors = group.make(Kind::all_gather, x, stacked);
    return group.make(Kind::reduce_scatter, of_product(g, factors, {0}), shape, ir::Reduction::sum);
  }
  const Term total = scatters ? group.all_gather(g, x) : group.all_reduce(ir::Reduction::sum, g);
  if (op.getReduction() == ir::Reduction::sum) return total;
  const Term won = wins(x, scatters ? group.all_gather(y, x) : y);
  return b.mask(won,
                total / group.all_reduce(ir::Reduction::sum, b.convert(won, ir::element_of(g))));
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

Gradients of_attention(Term g, ir::AttentionOp op) {
  ir::Builder& b = g.builder();
  auto backward = ir::AttentionGradOp::create(b, op.getQ(), op.getK(), op.getV(), op.getOutput(),
                                              op.getPeak(), op.getTotal(), g, op.getBias(),
                                              op.getMask(), op.getScaleAttr(), op.getCausalAttr());
  Gradients gradients{backward.getOfQ(), backward.getOfK(), backward.getOfV()};
  // A bias that is the same for all keys changes no weight.
  if (const mlir::Value bias = op.getBias(); bias && ir::shape_of(bias).back() != 1) {
    const auto shape = ir::shape_of(bias);
    const auto repeated = llvm::filter_to_vector(llvm::seq(ir::rank_of(bias)),
                                                 [&](int64_t axis) { return shape[axis] == 1; });
    gradients.push_back(
        b.reshape(b.reduce(ir::Reduction::sum, backward.getOfScores(), repeated), shape));
  }
  return gradients;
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
      .Case<ir::DetachOp, ir::FloorOp, ir::RoundOp>([&](auto) { return G{}; })
      .Case([&](ir::ConvertOp) { return G{g}; })
      .Case([&](ir::PrintGradientOp print) {
        ir::PrintOp::create(b, g, print.getTitleAttr(), print.getStyleAttr());
        return G{g};
      })
      .Case([&](ir::NegOp) { return G{-g}; })
      .Case([&](ir::AbsOp) { return of_abs(g, x); })
      .Case([&](ir::SqrtOp) { return G{g / (y + y)}; })
      .Case([&](ir::ExpOp) { return G{g * y}; })
      .Case([&](ir::Expm1Op) { return G{g * b.make<ir::ExpOp>(x)}; })
      .Case([&](ir::LogOp) { return G{g / x}; })
      .Case([&](ir::Log1pOp) { return G{g / (x + 1.0)}; })
      .Case([&](ir::Log2Op) { return G{g / (x * std::numbers::ln2)}; })
      .Case([&](ir::ErfOp) {
        return G{g * (b.make<ir::ExpOp>(-(x * x)) * (2 * std::numbers::inv_sqrtpi))};
      })
      .Case([&](ir::SinOp) { return G{g * b.make<ir::CosOp>(x)}; })
      .Case([&](ir::CosOp) { return G{-(g * b.make<ir::SinOp>(x))}; })
      .Case([&](ir::TanhOp) { return G{g * (1.0 - y * y)}; })
      .Case([&](ir::SigmoidOp) { return G{g * (y * (1.0 - y))}; })
      .Case([&](ir::AddOp) { return G{g, g}; })
      .Case([&](ir::SubOp) { return G{g, -g}; })
      .Case([&](ir::MulOp) { return G{g * z, g * x}; })
      .Case([&](ir::DivOp) { return of_div(g, z, y); })
      .Case([&](ir::RemOp) { return of_rem(g, x, z, y); })
      .Case([&](ir::PowOp) { return of_pow(g, x, z, y); })
      .Case([&](ir::MaxOp) { return of_extreme(g, x, z, Comparison::lt); })
      .Case([&](ir::MinOp) { return of_extreme(g, x, z, Comparison::gt); })
      .Case([&](ir::SelectOp) { return G{mlir::Value(), b.mask(x, g), unless(x, g)}; })
      .Case([&](ir::ReshapeOp) { return G{b.reshape(g, ir::shape_of(x))}; })
      .Case([&](ir::TransposeOp t) { return G{b.transpose(g, ir::inverse(t.getPermutation()))}; })
      .Case([&](ir::BroadcastOp t) {
        return G{b.reduce(ir::Reduction::sum, g, ir::other_axes(t.getAxes(), ir::rank_of(y)))};
      })
      .Case([&](ir::SliceOp slice) {
        return G{b.insert(zeros_for(x, g), g, slice.getStarts(), slice.getSteps())};
      })
      .Case([&](ir::InsertOp insert) { return of_insert(g, insert); })
      .Case([&](ir::GatherOp gather) {
        return G{
            b.scatter(zeros_for(x, g), z, g, gather.getAxisAttr().getInt(), ir::Reduction::sum)};
      })
      .Case([&](ir::ScatterOp scatter) { return of_scatter(g, scatter); })
      .Case([&](ir::CumulateOp cumulate) { return of_cumulate(g, cumulate); })
      .Case([&](ir::ConvolutionOp convolution) { return of_convolution(g, convolution); })
      .Case([&](ir::ReduceOp reduce) { return of_reduce(g, reduce); })
      .Case([&](ir::DotOp dot) { return of_dot(g, dot); })
      .Case([&](ir::CollectiveOp collective) { return G{of_collective(g, x, y, collective)}; })
      .Case([&](ir::OwnRowOp row) { return G{Group{row.getGroups()}.all_gather(g, x)}; })
      .Case([&](ir::SurrogateOp) { return G{mlir::Value(), g}; })
      .Case([&](ir::GeluOp) { return G{b.make<ir::GeluGradOp>(x, g)}; })
      .Case([&](ir::GeluErfOp) { return G{b.make<ir::GeluErfGradOp>(x, g)}; })
      .Case([&](ir::GeluErfGradOp slope) { return of_gelu_erf_grad(g, slope); })
      .Case([&](ir::SoftmaxOp s) { return G{b.make<ir::SoftmaxGradOp>(y, g, s.getAxis())}; })
      .Case([&](ir::LogSoftmaxOp s) { return G{b.make<ir::LogSoftmaxGradOp>(y, g, s.getAxis())}; })
      .Case([&](ir::CrossEntropyOp loss) { return of_cross_entropy(b, loss, of_results); })
      .Case([&](ir::AttentionOp attention) { return g ? of_attention(g, attention) : G{}; })
      .Default([](mlir::Operation*) { return std::nullopt; });
}

}  // namespace abele::autodiff
