#pragma once

#include "passes/codegen/lanes.h"

// Functions of float32 and float64 vectors, as arithmetic that calls no library. Each has C's
// special values and keeps subnormals, and no lane's result depends on its neighbours.
// docs/numerics.md has their errors, with and without FMA.
namespace abele::passes::codegen {

// elementary.cpp: within 4 ulp over the whole range.
Lanes emit_exp(Lanes x);
Lanes emit_expm1(Lanes x);
Lanes emit_tanh(Lanes x);
Lanes emit_sigmoid(Lanes x);
Lanes emit_erf(Lanes x);
Lanes emit_log(Lanes x);
Lanes emit_log1p(Lanes x);
Lanes emit_log2(Lanes x);
Lanes emit_pow(Lanes x, Lanes y);

// trigonometry.cpp: the bound on the error is absolute, and holds for arguments of any size.
Lanes emit_sin(Lanes x);
Lanes emit_cos(Lanes x);

// rounding.cpp: exact.
Lanes emit_round(Lanes x);
Lanes emit_floor(Lanes x);
Lanes emit_fmod(Lanes x, Lanes y);

}  // namespace abele::passes::codegen
