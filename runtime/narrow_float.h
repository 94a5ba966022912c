#pragma once

#include <algorithm>
#include <bit>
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
    const int magnitude = encode_magnitude(std::abs(value));
    return magnitude == 0 && kNaN == kSign ? 0 : sign | magnitude;
  }

  static float decode(int bits) {
    if (bits == kNaN) return std::numeric_limits<float>::quiet_NaN();
    // A branch on the sign would be mispredicted for every other weight.
    const std::uint32_t sign = static_cast<std::uint32_t>(bits & kSign) << (32 - kBits);
    const float magnitude = decode_magnitude(bits & ~kSign);
    return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(magnitude));
  }

 private:
  static constexpr bool kHasInfinity = kSpecials == Specials::ieee;
  static constexpr int kSign = 1 << (kBits - 1);
  static constexpr int kInfinity = kSign - (1 << kFractionBits);
  static constexpr int kNaN = kHasInfinity ? kInfinity | (1 << (kFractionBits - 1))
                                           : kSign - (kSpecials == Specials::nan_at_top ? 1 : 0);
  static constexpr int kLargest = (kHasInfinity ? kInfinity : kNaN) - 1;
  static constexpr double kLeastNormal = std::bit_cast<double>(std::int64_t{1024 - kBias} << 52);
  static constexpr double kLeastSubnormal = kLeastNormal / (1 << kFractionBits);

  /// An overflow gives the code after the largest, which is infinity or else NaN.
  static int encode_magnitude(double value) {
    const auto bits_of = [](double number) { return std::bit_cast<std::int64_t>(number); };
    if (value < kLeastNormal) {
      // Doubles near this number lie a subnormal apart, so the sum does the rounding.
      constexpr double kRounder = kLeastSubnormal * 0x1p52;
      return static_cast<int>(bits_of(value + kRounder) - bits_of(kRounder));
    }
    constexpr int kShift = 52 - kFractionBits;
    const std::int64_t bits = bits_of(value) - bits_of(kLeastNormal / 2);
    // Adding just under half, and the last bit that stays, sends ties to even.
    const std::int64_t carry = (std::int64_t{1} << (kShift - 1)) - 1 + ((bits >> kShift) & 1);
    return static_cast<int>(std::min<std::int64_t>((bits + carry) >> kShift, kLargest + 1));
  }

  static float decode_magnitude(int bits) {
    if (kHasInfinity && bits == kInfinity) return std::numeric_limits<float>::infinity();
    if (bits > kLargest) return std::numeric_limits<float>::quiet_NaN();
    if (bits < (1 << kFractionBits)) return static_cast<float>(bits * kLeastSubnormal);
    return std::bit_cast<float>((bits << (23 - kFractionBits)) + ((127 - kBias) << 23));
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
