#include "ir/reference/indexed.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "ir/reference/arithmetic.h"
#include "ir/reference/layout.h"
#include "llvm/ADT/Sequence.h"

namespace abele::ir::reference {
namespace {

using Operands = llvm::ArrayRef<Array>;

/// The result of `op`, from the wide numbers that `compute` returns when given a zero of their
/// type.
template <typename Compute>
Array from_wide(mlir::Operation* op, Compute compute) {
  Array result(type_of(op->getResult(0)));
  with_wide_type(element_of(op->getResult(0)), [&](auto zero) {
    result.fill([numbers = compute(zero)](int64_t i) { return numbers[i]; });
  });
  return result;
}

template <typename Number>
std::vector<Number> to_wide(const Array& array) {
  std::vector<Number> numbers(array.count());
  for (int64_t i = 0; i < array.count(); ++i) numbers[i] = array.get<Number>(i);
  return numbers;
}

/// For each index of a `gather` or `scatter`, the element of `table` that it means.
template <typename Op>
Array places_in(mlir::Value table, Op op, const Array& indices) {
  int64_t axis = op.getAxisAttr().getInt();
  int64_t stride = stride_of(shape_of(table), axis);
  int64_t length = shape_of(table)[axis];
  int64_t taken = shape_of(op.getIndices())[axis];
  Array places = Array::indices(indices.count());
  places.fill([&](int64_t i) {
    return (i / (taken * stride) * length + indices.get<int64_t>(i)) * stride + i % stride;
  });
  return places;
}

template <typename Number>
bool sorts_before(Number a, Number b) {
  return a < b || (std::isnan(b) && !std::isnan(a));
}

/// An element of one channel of x, and the elements of w and y that a product relates it to.
struct Tap {
  int64_t x;
  int64_t w;
  int64_t y;
};

/// Leaves out those that fall on the padding.
std::vector<Tap> taps_of(ConvolutionOp op) {
  std::vector<Tap> taps{{0, 0, 0}};
  for (int64_t axis : llvm::seq(std::ssize(op.getStrides()))) {
    int64_t x_size = shape_of(op.getX())[axis + 2];
    int64_t w_size = shape_of(op.getW())[axis + 2];
    int64_t y_size = shape_of(op.getY())[axis + 2];
    int64_t stride = op.getStrides()[axis];
    int64_t dilation = op.getDilations()[axis];
    int64_t pad = op.getPadLow()[axis];
    std::vector<Tap> longer;
    for (Tap tap : taps) {
      for (int64_t o = 0; o < y_size; ++o) {
        for (int64_t k = 0; k < w_size; ++k) {
          int64_t i = o * stride + k * dilation - pad;
          if (i < 0 || i >= x_size) continue;
          longer.push_back({tap.x * x_size + i, tap.w * w_size + k, tap.y * y_size + o});
        }
      }
    }
    taps = std::move(longer);
  }
  return taps;
}

/// Calls `visit` with the elements of x, w and y of each product in the definition.
template <typename Visit>
void for_each_product(ConvolutionOp op, Visit visit) {
  Shape x = shape_of(op.getX());
  Shape w = shape_of(op.getW());
  Shape y = shape_of(op.getY());
  std::vector<Tap> taps = taps_of(op);
  int64_t filters_per_group = w[0] / op.getGroupsAttr().getInt();
  for (int64_t n = 0; n < x[0]; ++n) {
    for (int64_t f = 0; f < w[0]; ++f) {
      for (int64_t c = 0; c < w[1]; ++c) {
        Tap first{.x = (n * x[1] + f / filters_per_group * w[1] + c) * stride_of(x, 1),
                  .w = (f * w[1] + c) * stride_of(w, 1),
                  .y = (n * y[1] + f) * stride_of(y, 1)};
        for (Tap tap : taps) visit(first.x + tap.x, first.w + tap.w, first.y + tap.y);
      }
    }
  }
}

}  // namespace

Array compute_indexed(InsertOp op, Operands operands) {
  Array result = operands[0].copy();
  result.scatter(
      sliced_indices(shape_of(op), op.getStarts(), shape_of(op.getUpdate()), op.getSteps()),
      operands[1]);
  return result;
}

Array compute_indexed(GatherOp op, Operands operands) {
  return operands[0].gather(places_in(op.getTable(), op, operands[1]));
}

Array compute_indexed(ScatterOp op, Operands operands) {
  Array places = places_in(op.getDestination(), op, operands[1]);
  std::optional<Reduction> kind = op.getKind();
  if (!kind) {
    Array result = operands[0].copy();
    result.scatter(places, operands[2]);
    return result;
  }
  return from_wide(op, [&]<typename Number>(Number) {
    std::vector<Number> totals = to_wide<Number>(operands[0]);
    for (int64_t i = 0; i < places.count(); ++i) {
      Number& total = totals[places.get<int64_t>(i)];
      total = combine(*kind, total, operands[2].get<Number>(i));
    }
    return totals;
  });
}

Array compute_indexed(CumulateOp op, Operands operands) {
  int64_t stride = stride_of(shape_of(op), op.getAxisAttr().getInt());
  int64_t length = shape_of(op)[op.getAxis()];
  Reduction kind = op.getKind();
  return from_wide(op, [&]<typename Number>(Number) {
    std::vector<Number> totals = to_wide<Number>(operands[0]);
    for (int64_t i = 0; i < std::ssize(totals); ++i) {
      if (i / stride % length > 0) totals[i] = combine(kind, totals[i - stride], totals[i]);
    }
    return totals;
  });
}

Array compute_indexed(ArgsortOp op, Operands operands) {
  Array result(op.getType());
  if (result.count() == 0) return result;
  int64_t stride = stride_of(shape_of(op), op.getAxisAttr().getInt());
  int64_t length = shape_of(op)[op.getAxis()];
  bool descending = op.getDescending();
  with_wide_type(element_of(op.getInput()), [&]<typename Number>(Number) {
    std::vector<Number> keys = to_wide<Number>(operands[0]);
    std::vector<int64_t> order(length);
    for (int64_t row = 0; row < result.count() / length; ++row) {
      int64_t first = row / stride * length * stride + row % stride;
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, [&](int64_t i, int64_t j) {
        Number a = keys[first + i * stride];
        Number b = keys[first + j * stride];
        if (sorts_before(a, b)) return !descending;
        return sorts_before(b, a) ? descending : i < j;
      });
      for (int64_t j = 0; j < length; ++j) result.set(first + j * stride, order[j]);
    }
  });
  return result;
}

Array compute_indexed(ConvolutionOp op, Operands operands) {
  ConvolutionKind kind = op.getKind();
  return from_wide(op, [&]<typename Number>(Number zero) {
    std::vector<Number> lhs = to_wide<Number>(operands[0]);
    std::vector<Number> rhs = to_wide<Number>(operands[1]);
    std::vector<Number> totals(count_of(op), zero);
    auto add = [](Number& total, Number a, Number b) { total = kAdd(total, kMultiply(a, b)); };
    for_each_product(op, [&](int64_t x, int64_t w, int64_t y) {
      switch (kind) {
        case ConvolutionKind::forward: return add(totals[y], lhs[x], rhs[w]);
        case ConvolutionKind::input_grad: return add(totals[x], lhs[y], rhs[w]);
        case ConvolutionKind::weight_grad: return add(totals[w], lhs[x], rhs[y]);
      }
    });
    return totals;
  });
}

}  // namespace abele::ir::reference
