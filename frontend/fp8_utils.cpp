#include "abele/fp8_utils.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "frontend/host_data.h"
#include "frontend/types.h"

namespace abele::fp8_utils {
namespace {

using detail::Blame;
using detail::is_wider_than_float8;

constexpr int kMaxScale = 31;

void require_cast(const Blame& blame, DType wide, DType narrow) {
  if (!is_float8(narrow)) {
    blame.fail<RuntimeError>("expected a float8 dtype, got {0}", name_of(narrow));
  }
  if (!is_wider_than_float8(wide)) {
    blame.fail<RuntimeError>("expected a float dtype of 16 bits or more, got {0}", name_of(wide));
  }
}

/// The sum of the squared errors of those `numbers` that `scale` takes out of the range of `dtype`.
double range_error(std::span<const double> numbers, DType dtype, int scale) {
  const llvm::fltSemantics& format = detail::semantics_of(dtype);
  const double least = llvm::APFloat::getSmallest(format).convertToDouble();
  const double largest = detail::largest_of(dtype);
  const double past_largest = std::ldexp(2.0, std::ilogb(largest));
  const double factor = std::ldexp(1.0, scale);
  double sum = 0;
  for (const double number : numbers) {
    const double scaled = std::abs(number) * factor;
    if (!std::isfinite(number) || (scaled >= least && scaled < past_largest)) continue;
    const double rounded = scaled > least / 2 ? std::clamp(scaled, least, largest) : 0;
    const double error = std::abs(number) - (rounded / factor);
    sum += error * error;
  }
  return sum;
}

BestScale best_scale(const Blame& blame, const HostView& src, DType dtype) {
  require_cast(blame, src.dtype(), dtype);
  const HostArray numbers(src, float64);
  double least = std::numeric_limits<double>::infinity();
  std::vector<int> tied;
  for (int scale = -kMaxScale; scale <= kMaxScale; ++scale) {
    const double error = range_error(numbers.span<double>(), dtype, scale);
    if (error < least) tied.clear();
    if (error <= least) tied.push_back(scale);
    least = std::min(least, error);
  }
  return {.error = least / static_cast<double>(std::max<std::int64_t>(src.size(), 1)),
          .scale = tied[(tied.size() - 1) / 2]};
}

}  // namespace

HostArray host_pow2scale_cast_to_fp8(const HostView& src, DType dtype, int log2_scale,
                                     bool nan_on_overflow, Location where) {
  require_cast({"host_pow2scale_cast_to_fp8", where}, src.dtype(), dtype);
  const double largest = detail::largest_of(dtype);
  HostArray numbers(src, float64);
  for (double& number : numbers.span<double>()) {
    const bool saturates = !nan_on_overflow && std::isfinite(number);
    number = std::ldexp(number, log2_scale);
    if (saturates) number = std::clamp(number, -largest, largest);
  }
  return {numbers, dtype};
}

HostArray host_pow2scale_cast_from_fp8(const HostView& src, DType dtype, int log2_scale,
                                       Location where) {
  require_cast({"host_pow2scale_cast_from_fp8", where}, dtype, src.dtype());
  HostArray numbers(src, float64);
  for (double& number : numbers.span<double>()) number = std::ldexp(number, log2_scale);
  return {numbers, dtype};
}

BestScale host_fp8_mse_scale(const HostView& src, DType dtype, Location where) {
  return best_scale({"host_fp8_mse_scale", where}, src, dtype);
}

int host_fp8_mse_scale_pb(const HostView& src, DType dtype, Location where) {
  return best_scale({"host_fp8_mse_scale_pb", where}, src, dtype).scale;
}

}  // namespace abele::fp8_utils
