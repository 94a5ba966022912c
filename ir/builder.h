#pragma once

#include <cstdint>
#include <utility>

#include "ir/ops.h"

namespace abele::ir {

/// A value that knows its builder, so that formulas can be written with operators.
class Term : public mlir::Value {
 public:
  Term(Builder& builder, mlir::Value value) : mlir::Value(value), builder_(&builder) {}

  Builder& builder() const { return *builder_; }

 private:
  Builder* builder_;
};

/// Creates ops at one source location. It checks nothing: callers pass fitting types. Methods that
/// would change nothing, such as a reshape to the same shape, return their argument.
class Builder : public mlir::ImplicitLocOpBuilder {
 public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  /// Creates an op with one result.
  template <typename Op, typename... Args>
  Term make(Args&&... args) {
    return term(Op::create(*this, getLoc(), std::forward<Args>(args)...)->getResult(0));
  }

  Term term(mlir::Value value) { return {*this, value}; }

  /// `number`, which must suit the element type, in every element.
  Term constant(TensorType type, double number);
  Term constant_like(mlir::Value like, double number) { return constant(type_of(like), number); }
  Term compare(Comparison relation, mlir::Value lhs, mlir::Value rhs);
  Term compare(Comparison relation, mlir::Value lhs, double rhs);
  Term select(mlir::Value condition, mlir::Value on_true, mlir::Value on_false);
  /// `value` where `condition` holds, and 0 elsewhere, even if `value` is NaN there.
  Term mask(mlir::Value condition, mlir::Value value);
  Term convert(mlir::Value value, mlir::Type element);

  Term reshape(mlir::Value value, llvm::ArrayRef<int64_t> shape);
  Term transpose(mlir::Value value, llvm::ArrayRef<int64_t> permutation);
  /// Broadcasts by NumPy's rule.
  Term broadcast_to(mlir::Value value, llvm::ArrayRef<int64_t> shape);
  /// Undoes the shape change of a reduction: repeats `value` along `axes` of `shape`.
  Term spread(mlir::Value value, llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> axes);
  Term reduce(Reduction kind, mlir::Value value, llvm::ArrayRef<int64_t> axes);
  Term dot(mlir::Value lhs, mlir::Value rhs, bool transpose_lhs = false,
           bool transpose_rhs = false);

  Term iota(llvm::ArrayRef<int64_t> shape, int64_t axis, mlir::Type element);
  Term slice(mlir::Value value, llvm::ArrayRef<int64_t> starts, llvm::ArrayRef<int64_t> sizes,
             llvm::ArrayRef<int64_t> steps);
  /// `size` elements along one axis, and all of the others.
  Term slice_axis(mlir::Value value, int64_t axis, int64_t start, int64_t size, int64_t step = 1);
  Term flip(mlir::Value value, int64_t axis);
  Term insert(mlir::Value destination, mlir::Value update, llvm::ArrayRef<int64_t> starts,
              llvm::ArrayRef<int64_t> steps);
  /// Surrounds `value` with `number`. A negative width cuts elements off instead.
  Term pad(mlir::Value value, llvm::ArrayRef<int64_t> low, llvm::ArrayRef<int64_t> high,
           mlir::TypedAttr number);
  Term concat(mlir::ValueRange values, int64_t axis);
  Term gather(mlir::Value table, mlir::Value indices, int64_t axis);
  /// As NumPy's `take`: the axes of `indices` replace `axis`.
  Term take(mlir::Value table, mlir::Value indices, int64_t axis);
  Term scatter(mlir::Value destination, mlir::Value indices, mlir::Value updates, int64_t axis,
               std::optional<Reduction> kind = {});
  /// The reverse of `take`: `updates` has the shape that it would give.
  Term put(mlir::Value destination, mlir::Value indices, mlir::Value updates, int64_t axis,
           std::optional<Reduction> kind = {});

  /// Bool, with a last axis of `classes` that is true at each label.
  Term one_hot(mlir::Value labels, int64_t classes);
};

Term operator-(Term operand);
Term operator+(Term lhs, Term rhs);
Term operator-(Term lhs, Term rhs);
Term operator*(Term lhs, Term rhs);
Term operator/(Term lhs, Term rhs);

inline Term operator+(Term lhs, double rhs) { return lhs + lhs.builder().constant_like(lhs, rhs); }
inline Term operator-(Term lhs, double rhs) { return lhs - lhs.builder().constant_like(lhs, rhs); }
inline Term operator*(Term lhs, double rhs) { return lhs * lhs.builder().constant_like(lhs, rhs); }
inline Term operator/(Term lhs, double rhs) { return lhs / lhs.builder().constant_like(lhs, rhs); }
inline Term operator+(double lhs, Term rhs) { return rhs + lhs; }
inline Term operator-(double lhs, Term rhs) { return rhs.builder().constant_like(rhs, lhs) - rhs; }
inline Term operator*(double lhs, Term rhs) { return rhs * lhs; }
inline Term operator/(double lhs, Term rhs) { return rhs.builder().constant_like(rhs, lhs) / rhs; }

/// The axes below `rank` that are not in `axes`.
llvm::SmallVector<int64_t> other_axes(llvm::ArrayRef<int64_t> axes, int64_t rank);

/// The permutation that undoes `permutation`.
llvm::SmallVector<int64_t> inverse(llvm::ArrayRef<int64_t> permutation);

/// The number that leaves others unchanged under a reduction.
mlir::TypedAttr neutral_element(Reduction kind, mlir::Type element);

/// Replaces each composite op under `root` with its definition, unless it `stays`.
void decompose_composites(mlir::Operation* root,
                          llvm::function_ref<bool(mlir::Operation*)> stays = nullptr);

}  // namespace abele::ir
