#pragma once

#include "abele/dtype.h"
#include "abele/export.h"
#include "abele/host_array.h"
#include "abele/location.h"

// Float8 data on the host. A dtype that does not suit is a RuntimeError.
namespace abele::fp8_utils {

/// `src * 2^log2_scale` in the float8 `dtype`, rounded to nearest even. An overflow gives NaN, or
/// infinity in float8_e5m2; without `nan_on_overflow`, a finite number saturates instead.
ABELE_API HostArray host_pow2scale_cast_to_fp8(const HostView& src, DType dtype, int log2_scale = 0,
                                               bool nan_on_overflow = true, Location where = {});

/// `src * 2^log2_scale` for float8 data, in a wider float `dtype`.
ABELE_API HostArray host_pow2scale_cast_from_fp8(const HostView& src, DType dtype,
                                                 int log2_scale = 0, Location where = {});

struct BestScale {
  double error;
  int scale;
};

/// The `log2_scale` from -31 to 31 with which a saturating cast has the least mean squared error,
/// where only elements whose scaled exponent is beyond the range of `dtype` count as wrong. Of
/// scales that tie, it is the lower middle one.
ABELE_API BestScale host_fp8_mse_scale(const HostView& src, DType dtype, Location where = {});

/// The scale of `host_fp8_mse_scale` alone.
ABELE_API int host_fp8_mse_scale_pb(const HostView& src, DType dtype, Location where = {});

}  // namespace abele::fp8_utils
