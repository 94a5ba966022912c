#include "abele/dtype.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "runtime/fail.h"

namespace abele {
namespace {

enum class Kind : std::uint8_t { boolean, signed_int, unsigned_int, floating };

struct Traits {
  std::string_view name;
  std::size_t size;
  Kind kind;
};

// In the order of the dtypes' numbers, which start at 1.
constexpr auto kTraits = std::to_array<Traits>({
    {"bool", 1, Kind::boolean},
    {"int8", 1, Kind::signed_int},
    {"int16", 2, Kind::signed_int},
    {"int32", 4, Kind::signed_int},
    {"int64", 8, Kind::signed_int},
    {"uint8", 1, Kind::unsigned_int},
    {"uint16", 2, Kind::unsigned_int},
    {"uint32", 4, Kind::unsigned_int},
    {"uint64", 8, Kind::unsigned_int},
    {"float16", 2, Kind::floating},
    {"bfloat16", 2, Kind::floating},
    {"float32", 4, Kind::floating},
    {"float64", 8, Kind::floating},
});

constexpr auto kDTypes = [] {
  std::array<DType, kTraits.size()> dtypes{};
  for (std::size_t i = 0; i < dtypes.size(); ++i) dtypes[i] = static_cast<DType>(i + 1);
  return dtypes;
}();

const Traits& traits_of(DType dtype) {
  const auto number = static_cast<std::size_t>(dtype);
  if (number < 1 || number > kTraits.size()) fail<ValueError>("no dtype has the number ", number);
  return kTraits[number - 1];
}

/// A 16-bit float in the style of IEEE 754.
template <int kFractionBits>
struct ShortFloat {
  static constexpr int kExponentBits = 15 - kFractionBits;
  static constexpr int kMinExponent = 2 - (1 << (kExponentBits - 1));
  static constexpr int kSign = 1 << 15;
  static constexpr int kInfinity = kSign - (1 << kFractionBits);
  static constexpr int kQuietNaN = kInfinity | (1 << (kFractionBits - 1));

  // Rounds once, from the double. Going through float would round twice.
  static std::uint16_t encode(double value) {
    const int sign = std::signbit(value) ? kSign : 0;
    if (std::isnan(value)) return sign | kQuietNaN;
    if (std::isinf(value)) return sign | kInfinity;
    const int exponent = std::max(std::ilogb(value), kMinExponent);
    const auto significand =
        static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), kFractionBits - exponent)));
    // The significand's leading one, and any carry from rounding, add to the exponent field.
    return sign | std::min(((exponent - kMinExponent) << kFractionBits) + significand, kInfinity);
  }

  static float decode(std::uint16_t bits) {
    return std::copysign(decode_magnitude(bits & ~kSign), (bits & kSign) != 0 ? -1.0F : 1.0F);
  }

  static float decode_magnitude(int bits) {
    if (bits > kInfinity) return std::numeric_limits<float>::quiet_NaN();
    if (bits == kInfinity) return std::numeric_limits<float>::infinity();
    const int binade = std::max((bits >> kFractionBits) - 1, 0);
    const int significand = bits - (binade << kFractionBits);
    return std::ldexp(static_cast<float>(significand), kMinExponent + binade - kFractionBits);
  }
};

using Half = ShortFloat<10>;
using Brain = ShortFloat<7>;

}  // namespace

std::span<const DType> all_dtypes() { return kDTypes; }

std::string_view name_of(DType dtype) { return traits_of(dtype).name; }

DType dtype_from_name(std::string_view name) {
  const auto* found = std::ranges::find(kDTypes, name, name_of);
  if (found == kDTypes.end()) fail<ValueError>("no dtype is called '", name, "'");
  return *found;
}

std::size_t size_of(DType dtype) { return traits_of(dtype).size; }

bool is_int(DType dtype) {
  const Kind kind = traits_of(dtype).kind;
  return kind == Kind::signed_int || kind == Kind::unsigned_int;
}

bool is_floating_point(DType dtype) { return traits_of(dtype).kind == Kind::floating; }

bool is_signed(DType dtype) {
  const Kind kind = traits_of(dtype).kind;
  return kind == Kind::signed_int || kind == Kind::floating;
}

DType downcast(DType dtype) {
  switch (dtype) {
    case int64: return int32;
    case uint64: return uint32;
    case float64: return float32;
    default: return dtype;
  }
}

Float16::Float16(double value) : bits(Half::encode(value)) {}
Float16::operator float() const { return Half::decode(bits); }

BFloat16::BFloat16(double value) : bits(Brain::encode(value)) {}
BFloat16::operator float() const { return Brain::decode(bits); }

}  // namespace abele
