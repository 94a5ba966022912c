// What each primitive op computes. Numbers are double, int64_t or uint64_t, and are rounded or
// wrapped to the element type once, when they are stored.

#include "ir/reference/primitives.h"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <functional>
#include <utility>

#include "ir/builder.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace abele::ir::reference {
namespace {

using Operands = llvm::ArrayRef<Array>;
using Shape = llvm::ArrayRef<int64_t>;

/// Does integer arithmetic without a sign, where overflow is defined.
template <typename Operator>
constexpr auto kWrapping = []<typename Number>(Number a, Number b) {
  using Ring = std::conditional_t<std::integral<Number>, uint64_t, Number>;
  return static_cast<Number>(Operator()(static_cast<Ring>(a), static_cast<Ring>(b)));
};
constexpr auto kAdd = kWrapping<std::plus<>>;
constexpr auto kSubtract = kWrapping<std::minus<>>;
constexpr auto kMultiply = kWrapping<std::multiplies<>>;

constexpr auto kNegate = []<typename Number>(Number x) {
  if constexpr (std::integral<Number>) return kSubtract(Number{0}, x);
  return -x;
};

constexpr auto kAbsolute = [](auto x) { return std::signbit(x) ? kNegate(x) : x; };

constexpr auto kDivide = []<typename Number>(Number a, Number b) -> Number {
  if constexpr (std::integral<Number>) {
    if (b == 0) return 0;
    if (std::cmp_equal(b, -1)) return kNegate(a);
  }
  return a / b;
};

/// Orders -0 below 0.
template <typename Number>
bool is_below(Number a, Number b) {
  return a == b ? std::signbit(a) && !std::signbit(b) : a < b;
}

constexpr auto kMaximum = [](auto a, auto b) { return std::isnan(b) || is_below(a, b) ? b : a; };
constexpr auto kMinimum = [](auto a, auto b) { return std::isnan(b) || is_below(b, a) ? b : a; };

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

/// The distance between neighbours along `axis`.
int64_t stride_of(Shape shape, int64_t axis) {
  return mlir::ShapedType::getNumElements(shape.drop_front(axis + 1));
}

/// For each point of `shape` in row-major order, the sum of its coordinates times `strides`.
Array strided_indices(Shape shape, Shape strides) {
  Array indices = Array::indices(mlir::ShapedType::getNumElements(shape));
  indices.fill([&](int64_t point) {
    int64_t index = 0;
    for (auto [size, stride] : llvm::zip(llvm::reverse(shape), llvm::reverse(strides))) {
      index += point % size * stride;
      point /= size;
    }
    return index;
  });
  return indices;
}

/// Computes the result of one op.
class Evaluation {
 public:
  Evaluation(mlir::Operation* op, Operands operands)
      : op_(op), in_(operands), type_(type_of(op->getResult(0))) {}

  absl::StatusOr<Array> run() const {
    return llvm::TypeSwitch<mlir::Operation*, absl::StatusOr<Array>>(op_)
        .Case<CopyOp, DetachOp, ReshapeOp>([&](auto) { return in_[0].copy(); })
        .Case([&](ConvertOp) { return unary(std::identity()); })
        .Case([&](NegOp) { return unary(kNegate); })
        .Case([&](AbsOp) { return unary(kAbsolute); })
        .Case([&](NotOp) { return unary([](auto x) { return x == 0; }); })
        .Case([&](SqrtOp) { return real([](double x) { return std::sqrt(x); }); })
        .Case([&](ExpOp) { return real([](double x) { return std::exp(x); }); })
        .Case([&](Expm1Op) { return real([](double x) { return std::expm1(x); }); })
        .Case([&](LogOp) { return real([](double x) { return std::log(x); }); })
        .Case([&](TanhOp) { return real([](double x) { return std::tanh(x); }); })
        .Case([&](SigmoidOp) { return real([](double x) { return 1 / (1 + std::exp(-x)); }); })
        .Case([&](AddOp) { return binary(kAdd); })
        .Case([&](SubOp) { return binary(kSubtract); })
        .Case([&](MulOp) { return binary(kMultiply); })
        .Case([&](DivOp) { return binary(kDivide); })
        .Case<MaxOp, OrOp>([&](auto) { return binary(kMaximum); })
        .Case<MinOp, AndOp>([&](auto) { return binary(kMinimum); })
        .Case<CompareOp, SelectOp, CheckIndexOp, ConstantOp, IotaOp, TransposeOp, BroadcastOp,
              ReduceOp, DotOp>([&](auto op) { return compute(op); })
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
    return unary([last = op.getBound() - 1]<typename Number>(Number index) {
      return std::clamp<Number>(index, 0, static_cast<Number>(last));
    });
  }

  Array compute(ConstantOp op) const {
    if (auto number = mlir::dyn_cast<mlir::FloatAttr>(op.getValue())) {
      return tabulate([value = number.getValue().convertToFloat()](int64_t) { return value; });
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

  Array compute(ReduceOp op) const {
    // With the reduced axes last, the terms of each result are neighbours.
    llvm::SmallVector<int64_t> order = other_axes(op.getAxes(), rank_of(op.getInput()));
    llvm::append_range(order, op.getAxes());
    Array terms = in_[0].gather(transposed_indices(shape_of(op.getInput()), order));

    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    switch (op.getKind()) {
      case Reduction::sum: return fold(terms, 0, kAdd);
      case Reduction::max: return fold(terms, -kInfinity, kMaximum);
      case Reduction::min: return fold(terms, kInfinity, kMinimum);
    }
    llvm_unreachable("unknown reduction");
  }

  /// Combines each run of `terms` into one element. For integers, `start` saturates.
  template <typename Combine>
  Array fold(const Array& terms, double start, Combine combine) const {
    Array result = tabulate([&](int64_t) { return start; });
    return widened([&]<typename Number>(Number) {
      result.fill([&](int64_t i) {
        int64_t length = terms.count() / result.count();
        auto total = result.get<Number>(i);
        for (int64_t term = i * length; term < (i + 1) * length; ++term) {
          total = combine(total, terms.get<Number>(term));
        }
        return total;
      });
      return result;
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
  uint64_t bound = op.getBound();
  for (int64_t i = 0; i < input.count(); ++i) {
    auto index = input.get<Integer>(i);
    if (std::cmp_greater_equal(index, 0) && std::cmp_less(index, bound)) continue;
    std::string message =
        llvm::formatv("{0} {1} is outside [0, {2})", op.getSubject(), index, bound);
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

Array transposed_indices(Shape shape, Shape permutation) {
  llvm::SmallVector<int64_t> sizes;
  llvm::SmallVector<int64_t> strides;
  for (int64_t axis : permutation) {
    sizes.push_back(shape[axis]);
    strides.push_back(stride_of(shape, axis));
  }
  return strided_indices(sizes, strides);
}

}  // namespace abele::ir::reference
