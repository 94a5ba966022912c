// What each primitive op computes. Numbers are double, int64_t or uint64_t, and are rounded or
// wrapped to the element type once, when they are stored.

#include "ir/reference/primitives.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "ir/builder.h"
#include "ir/reference/arithmetic.h"
#include "ir/reference/indexed.h"
#include "ir/reference/layout.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace abele::ir::reference {
namespace {

using Operands = llvm::ArrayRef<Array>;

template <typename Number>
bool holds(Comparison relation, Number a, Number b) {
  switch (relation) {
    case Comparison::eq: return a == b;
    case Comparison::ne: return a != b;
    case Comparison::lt: return a < b;
    case Comparison::le: return a <= b;
    case Comparison::gt: return a > b;
    case Comparison::ge: return a >= b;
  }
  llvm_unreachable("unknown comparison");
}

double sigmoid(double x) {
  double small = std::exp(-std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

/// The result of a reduction of no terms. For integers, it saturates when it is stored.
double start_of(Reduction kind) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (kind == Reduction::max) return -kInfinity;
  if (kind == Reduction::min) return kInfinity;
  return kind == Reduction::prod ? 1 : 0;
}

int64_t lowest_of(CheckIndexOp op) {
  // The plain getter would create an attribute for the default, and so write to the context.
  return op.getLowestAttr() ? op.getLowestAttr().getInt() : 0;
}

/// Computes the result of one op.
class Evaluation {
 public:
  Evaluation(mlir::Operation* op, Operands operands)
      : op_(op), in_(operands), type_(type_of(op->getResult(0))) {}

  absl::StatusOr<Array> run() const {
    return llvm::TypeSwitch<mlir::Operation*, absl::StatusOr<Array>>(op_)
        .Case<CopyOp, DetachOp, PrintGradientOp, ReshapeOp>([&](auto) { return in_[0].copy(); })
        .Case([&](NegOp) { return unary(kNegate); })
        .Case([&](AbsOp) { return unary(kAbsolute); })
        .Case([&](NotOp) { return unary([](auto x) { return x == 0; }); })
        .Case([&](SqrtOp) { return real([](double x) { return std::sqrt(x); }); })
        .Case([&](ExpOp) { return real([](double x) { return std::exp(x); }); })
        .Case([&](Expm1Op) { return real([](double x) { return std::expm1(x); }); })
        .Case([&](LogOp) { return real([](double x) { return std::log(x); }); })
        .Case([&](TanhOp) { return real([](double x) { return std::tanh(x); }); })
        .Case([&](SigmoidOp) { return real(sigmoid); })
        .Case([&](Log1pOp) { return real([](double x) { return std::log1p(x); }); })
        .Case([&](Log2Op) { return real([](double x) { return std::log2(x); }); })
        .Case([&](ErfOp) { return real([](double x) { return std::erf(x); }); })
        .Case([&](SinOp) { return real([](double x) { return std::sin(x); }); })
        .Case([&](CosOp) { return real([](double x) { return std::cos(x); }); })
        .Case([&](FloorOp) { return real([](double x) { return std::floor(x); }); })
        .Case([&](RoundOp) { return real([](double x) { return std::nearbyint(x); }); })
        .Case([&](AddOp) { return binary(kAdd); })
        .Case([&](SubOp) { return binary(kSubtract); })
        .Case([&](MulOp) { return binary(kMultiply); })
        .Case([&](DivOp) { return binary(kDivide); })
        .Case([&](RemOp) { return binary(kRemainder); })
        .Case([&](XorOp) { return bitwise(std::bit_xor()); })
        .Case<MaxOp, OrOp>([&](auto) { return binary(kMaximum); })
        .Case<MinOp, AndOp>([&](auto) { return binary(kMinimum); })
        .Case<ConvertOp, PowOp, ShlOp, ShrOp, CompareOp, SelectOp, CheckIndexOp, ConstantOp, IotaOp,
              TransposeOp, BroadcastOp, SliceOp, ReduceOp, DotOp>(
            [&](auto op) { return compute(op); })
        .Case<InsertOp, GatherOp, ScatterOp, CumulateOp, ArgsortOp, ConvolutionOp>(
            [&](auto op) { return compute_indexed(op, in_); })
        .Default([](mlir::Operation* op) {
          return absl::InternalError(
              llvm::formatv("the interpreter cannot run {0}", op->getName().getStringRef()).str());
        });
  }

 private:
  template <typename Compute>
  Array tabulate(Compute compute) const {
    Array result(type_);
    result.fill(compute);
    return result;
  }

  /// Calls `function` with a zero of the wide type of the first operand.
  template <typename Function>
  Array widened(Function function) const {
    return with_wide_type(element_of(op_->getOperand(0)), function);
  }

  Array real(double (*function)(double)) const {
    return tabulate([&](int64_t i) { return function(in_[0].get<double>(i)); });
  }

  template <typename Function>
  Array unary(Function function) const {
    return widened([&]<typename Number>(Number) {
      return tabulate([&](int64_t i) { return function(in_[0].get<Number>(i)); });
    });
  }

  template <typename Function>
  Array binary(Function function) const {
    return widened([&]<typename Number>(Number) {
      return tabulate(
          [&](int64_t i) { return function(in_[0].get<Number>(i), in_[1].get<Number>(i)); });
    });
  }

  /// Gives `function` the operands' bits, with zeros above them.
  template <typename Function>
  Array bitwise(Function function) const {
    auto mask = llvm::maskTrailingOnes<uint64_t>(type_.getElementTypeBitWidth());
    return tabulate([&](int64_t i) {
      return function(in_[0].get<uint64_t>(i) & mask, in_[1].get<uint64_t>(i) & mask);
    });
  }

  Array compute(ConvertOp /*op*/) const {
    if (!is_narrow_float(type_.getElementType())) return unary(std::identity());
    // The way through float32 would round twice. A quadruple float holds any integer.
    Array result(type_);
    return widened([&]<typename Number>(Number) {
      for (int64_t i = 0; i < result.count(); ++i) {
        auto number = in_[0].get<Number>(i);
        if constexpr (std::is_integral_v<Number>) {
          llvm::APFloat exact(llvm::APFloat::IEEEquad());
          exact.convertFromAPInt(llvm::APInt(64, number), std::is_signed_v<Number>,
                                 llvm::APFloat::rmNearestTiesToEven);
          result.set_narrow(i, std::move(exact));
        } else {
          result.set_narrow(i, llvm::APFloat(number));
        }
      }
      return result;
    });
  }

  Array compute(PowOp /*op*/) const {
    return tabulate(
        [&](int64_t i) { return std::pow(in_[0].get<double>(i), in_[1].get<double>(i)); });
  }

  Array compute(ShlOp /*op*/) const {
    int64_t width = type_.getElementTypeBitWidth();
    return bitwise([&](uint64_t bits, uint64_t count) { return bits << (count % width); });
  }

  Array compute(ShrOp /*op*/) const {
    int64_t width = type_.getElementTypeBitWidth();
    return bitwise([&](uint64_t bits, uint64_t count) { return bits >> (count % width); });
  }

  Array compute(CompareOp op) const {
    return binary([relation = op.getRelation()](auto a, auto b) { return holds(relation, a, b); });
  }

  Array compute(SelectOp /*op*/) const {
    Array result(type_);
    for (int64_t i = 0; i < result.count(); ++i) {
      result.copy_element(i, in_[in_[0].get<bool>(i) ? 1 : 2], i);
    }
    return result;
  }

  Array compute(CheckIndexOp op) const {
    int64_t lowest =
        is_unsigned(element_of(op)) ? std::max<int64_t>(lowest_of(op), 0) : lowest_of(op);
    return unary([lowest, last = op.getBound() - 1]<typename Number>(Number index) {
      return std::min(std::max(index, static_cast<Number>(lowest)), static_cast<Number>(last));
    });
  }

  Array compute(ConstantOp op) const {
    if (auto number = mlir::dyn_cast<mlir::FloatAttr>(op.getValue())) {
      return tabulate([value = number.getValue().convertToDouble()](int64_t) { return value; });
    }
    uint64_t bits = mlir::cast<mlir::IntegerAttr>(op.getValue()).getValue().getZExtValue();
    return tabulate([&](int64_t) { return bits; });
  }

  Array compute(IotaOp op) const {
    int64_t axis = op.getAxisAttr().getInt();
    int64_t stride = stride_of(type_.getShape(), axis);
    return tabulate([&, size = type_.getDimSize(axis)](int64_t i) { return i / stride % size; });
  }

  Array compute(TransposeOp op) const {
    return in_[0].gather(transposed_indices(shape_of(op.getInput()), op.getPermutation()));
  }

  Array compute(BroadcastOp op) const {
    llvm::SmallVector<int64_t> strides(type_.getRank(), 0);
    for (auto [from, to] : llvm::enumerate(op.getAxes())) {
      strides[to] = stride_of(shape_of(op.getInput()), static_cast<int64_t>(from));
    }
    return in_[0].gather(strided_indices(type_.getShape(), strides));
  }

  Array compute(SliceOp op) const {
    return in_[0].gather(
        sliced_indices(shape_of(op.getInput()), op.getStarts(), type_.getShape(), op.getSteps()));
  }

  Array compute(ReduceOp op) const {
    // With the reduced axes last, the terms of each result are neighbours.
    llvm::SmallVector<int64_t> order = other_axes(op.getAxes(), rank_of(op.getInput()));
    llvm::append_range(order, op.getAxes());
    Array terms = in_[0].gather(transposed_indices(shape_of(op.getInput()), order));

    Reduction kind = op.getKind();
    if (terms.count() == 0) return tabulate([&](int64_t) { return start_of(kind); });
    int64_t length = terms.count() / type_.getNumElements();
    return widened([&]<typename Number>(Number) {
      return tabulate([&](int64_t i) {
        auto total = convert<Number>(start_of(kind));
        for (int64_t term = i * length; term < (i + 1) * length; ++term) {
          total = combine(kind, total, terms.get<Number>(term));
        }
        return total;
      });
    });
  }

  Array compute(DotOp op) const {
    DotSizes size = op.getSizes();
    bool lhs_transposed = op.getTransposeLhs();
    bool rhs_transposed = op.getTransposeRhs();
    return widened([&]<typename Number>(Number zero) {
      return tabulate([&](int64_t i) {
        int64_t batch = i / (size.m * size.n);
        int64_t row = i / size.n % size.m;
        int64_t column = i % size.n;
        Number total = zero;
        for (int64_t k = 0; k < size.k; ++k) {
          int64_t lhs = lhs_transposed ? k * size.m + row : row * size.k + k;
          int64_t rhs = rhs_transposed ? column * size.k + k : k * size.n + column;
          total = kAdd(total, kMultiply(in_[0].get<Number>(batch * size.m * size.k + lhs),
                                        in_[1].get<Number>(batch * size.k * size.n + rhs)));
        }
        return total;
      });
    });
  }

  mlir::Operation* op_;
  Operands in_;
  TensorType type_;
};

template <typename Integer>
absl::Status find_stray(CheckIndexOp op, const Array& input) {
  int64_t lowest = lowest_of(op);
  uint64_t bound = op.getBound();
  for (int64_t i = 0; i < input.count(); ++i) {
    auto index = input.get<Integer>(i);
    if (std::cmp_greater_equal(index, lowest) && std::cmp_less(index, bound)) continue;
    std::string message =
        llvm::formatv("{0} {1} is outside [{2}, {3})", op.getSubject(), index, lowest, bound);
    return absl::OutOfRangeError(located(message, op.getLoc()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Array> evaluate(mlir::Operation* op, Operands operands) {
  return Evaluation(op, operands).run();
}

absl::Status find_stray_index(CheckIndexOp op, const Array& input) {
  return is_unsigned(element_of(op)) ? find_stray<uint64_t>(op, input)
                                     : find_stray<int64_t>(op, input);
}

std::string located(const std::string& message, mlir::Location location) {
  std::string place = describe(location);
  return place.empty() ? message : message + " (" + place + ")";
}

}  // namespace abele::ir::reference
