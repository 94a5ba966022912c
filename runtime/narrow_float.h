#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

// The bits of floats that are narrower than float32.
namespace abele::runtime {

/// Which codes of a format are not numbers.
enum class Specials : std::uint8_t {
  /// As in IEEE 754: the greatest exponent holds infinity and NaN.
  ieee,
  /// The greatest magnitude is NaN.
  nan_at_top,
  /// What would be -0 is NaN.
  nan_for_negative_zero,
};

template <int kBits, int kFractionBits, int kBias, Specials kSpecials>
class NarrowFormat {
 public:
  /// Rounds once, from the double. Going through float would round twice.
  static int encode(double value) {
    const int sign = std::signbit(value) ? kSign : 0;
    if (std::isnan(value)) return sign | kNaN;
    const int magnitude = std::isinf(value) ? kSign : encode_magnitude(std::abs(value));
    if (magnitude > kLargest) return sign | (kHasInfinity ? kInfinity : kNaN);
    return magnitude == 0 && kNaN == kSign ? 0 : sign | magnitude;
  }

  static float decode(int bits) {
    if (bits == kNaN) return std::numeric_limits<float>::quiet_NaN();
    return std::copysign(decode_magnitude(bits & ~kSign), (bits & kSign) != 0 ? -1.0F : 1.0F);
  }

 private:
  static constexpr bool kHasInfinity = kSpecials == Specials::ieee;
  static constexpr int kMinExponent = 1 - kBias;
  static constexpr int kSign = 1 << (kBits - 1);
  static constexpr int kInfinity = kSign - (1 << kFractionBits);
  static constexpr int kNaN = kHasInfinity ? kInfinity | (1 << (kFractionBits - 1))
                                           : kSign - (kSpecials == Specials::nan_at_top ? 1 : 0);
  static constexpr int kLargest = (kHasInfinity ? kInfinity : kNaN) - 1;

  static int encode_magnitude(double value) {
    const int exponent = std::max(std::ilogb(value), kMinExponent);
    const auto significand =
        static_cast<int>(std::nearbyint(std::ldexp(value, kFractionBits - exponent)));
    // The significand's leading one, and any carry from rounding, add to the exponent field.
    return ((exponent - kMinExponent) << kFractionBits) + significand;
  }

  static float decode_magnitude(int bits) {
    if (kHasInfinity && bits == kInfinity) return std::numeric_limits<float>::infinity();
    if (bits > kLargest) return std::numeric_limits<float>::quiet_NaN();
    const int binade = std::max((bits >> kFractionBits) - 1, 0);
    const int significand = bits - (binade << kFractionBits);
    return std::ldexp(static_cast<float>(significand), kMinExponent + binade - kFractionBits);
  }
};

/// An 8-bit float, with the interface of `Float16`.
template <int kFractionBits, int kBias, Specials kSpecials>
struct Float8 {
  using Format = NarrowFormat<8, kFractionBits, kBias, kSpecials>;

  std::uint8_t bits = 0;

  Float8() = default;
  explicit Float8(double value) : bits(Format::encode(value)) {}
  explicit operator float() const { return Format::decode(bits); }
};

using Float8E4M3FNUZ = Float8<3, 8, Specials::nan_for_negative_zero>;
using Float8E5M2FNUZ = Float8<2, 16, Specials::nan_for_negative_zero>;
using Float8E4M3FN = Float8<3, 7, Specials::nan_at_top>;
using Float8E5M2 = Float8<2, 15, Specials::ieee>;

}  // namespace abele::runtime
