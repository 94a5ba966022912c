#pragma once

#include "ir/builder.h"

// Arithmetic that no one primitive does. Operands have one type; a narrow float's result is
// float32.
namespace abele::detail::arrays {

/// NumPy's `floor_divide` and `remainder`.
ir::Term floored_quotient(ir::Term dividend, ir::Term divisor);
ir::Term floored_remainder(ir::Term dividend, ir::Term divisor);

/// For integers too.
ir::Term power(ir::Term base, ir::Term exponent);

}  // namespace abele::detail::arrays
