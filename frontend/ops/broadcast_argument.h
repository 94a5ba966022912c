#pragma once

#include <cstdint>
#include <string_view>

#include "frontend/op_builder.h"

namespace abele::detail {

/// Broadcasts `value`, the parameter `name`, one way only. Throws ValueError if it does not fit.
inline ir::Term broadcast_argument(OpBuilder& b, std::string_view name, mlir::Value value,
                                   llvm::ArrayRef<std::int64_t> shape) {
  bool fits = ir::rank_of(value) <= std::ssize(shape);
  for (const auto [size, wanted] :
       llvm::zip(llvm::reverse(ir::shape_of(value)), llvm::reverse(shape))) {
    fits = fits && (size == 1 || size == wanted);
  }
  if (!fits) {
    b.fail<ValueError>("{0} has shape {1}, which does not broadcast to {2}", name,
                       to_string(ir::shape_of(value).vec()), to_string(shape.vec()));
  }
  return b.broadcast_to(value, shape);
}

}  // namespace abele::detail
