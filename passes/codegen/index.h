#pragma once

#include <cstdint>
#include <optional>

#include "passes/codegen/elementwise.h"

namespace abele::passes::codegen {

/// A 64-bit number in a kernel, known now or only at run time. It is never negative where it is
/// divided. Arithmetic on known numbers emits nothing.
class Index {
 public:
  Index(int64_t constant) : constant_(constant) {}
  Index(ArithBuilder& builder, mlir::Value value) : builder_(&builder), value_(value) {}

  std::optional<int64_t> known() const {
    return builder_ == nullptr ? std::optional(constant_) : std::nullopt;
  }
  mlir::Value value(ArithBuilder& b) const;

  friend Index operator+(Index lhs, Index rhs);
  friend Index operator-(Index lhs, Index rhs);
  friend Index operator*(Index lhs, Index rhs);
  friend Index operator/(Index lhs, int64_t rhs);
  friend Index operator%(Index lhs, int64_t rhs);
  friend Index min(Index lhs, Index rhs);
  friend Index max(Index lhs, Index rhs);
  /// `if_less` if `lhs` is less than `rhs`, and else `otherwise`.
  friend Index select_less(Index lhs, Index rhs, Index if_less, Index otherwise);

 private:
  template <typename Op, typename Fold>
  static Index combine(Index lhs, Index rhs, Fold fold);

  ArithBuilder* builder_ = nullptr;
  mlir::Value value_;
  int64_t constant_ = 0;
};

}  // namespace abele::passes::codegen
