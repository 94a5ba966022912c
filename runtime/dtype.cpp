#include "abele/dtype.h"

#include <algorithm>
#include <array>

#include "runtime/fail.h"
#include "runtime/narrow_float.h"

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
    {"float8_143", 1, Kind::floating},
    {"float8_152", 1, Kind::floating},
    {"float8_e4m3fn", 1, Kind::floating},
    {"float8_e5m2", 1, Kind::floating},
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

using Half = runtime::NarrowFormat<16, 10, 15, runtime::Specials::ieee>;
using Brain = runtime::NarrowFormat<16, 7, 127, runtime::Specials::ieee>;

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
