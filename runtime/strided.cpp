#include "runtime/strided.h"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstring>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "runtime/element_type.h"
#include "runtime/fail.h"

namespace abele::runtime {
namespace {

template <typename T>
constexpr bool kIsNarrowFloat = std::is_class_v<T>;

/// A double that rounds to a narrow float just as `value` would.
template <typename T>
double for_narrowing(T value) {
  if constexpr (std::integral<T> && sizeof(T) == sizeof(double)) {
    // The low bits that a double lacks become one sticky bit, so that no tie arises.
    constexpr T kLow = 0x7ff;
    if (std::abs(static_cast<double>(value)) >= 0x1p53) {
      value = (value | ((value & kLow) + kLow)) & ~kLow;
    }
  }
  return static_cast<double>(value);
}

/// Reads an element at any alignment, as a type that C++ can compute with.
template <typename T>
auto load(const std::byte* address) {
  if constexpr (std::same_as<T, bool>) {
    return static_cast<int>(*address != std::byte{0});
  } else {
    T value;
    std::memcpy(&value, address, sizeof value);
    if constexpr (kIsNarrowFloat<T>) {
      return static_cast<float>(value);
    } else {
      return +value;
    }
  }
}

template <typename To, typename From>
To convert(From value) {
  using Limits = std::numeric_limits<To>;
  if constexpr (kIsNarrowFloat<To>) {
    return To(for_narrowing(value));
  } else if constexpr (std::same_as<To, bool> || std::floating_point<To>) {
    return static_cast<To>(value);
  } else if constexpr (std::floating_point<From>) {
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return static_cast<To>(value);
  } else {
    if (!std::in_range<To>(value)) {
      fail<ValueError>("the value ", value, " does not fit ", name_of(dtype_of<To>));
    }
    return static_cast<To>(value);
  }
}

/// Elements that are evenly spaced on both sides.
struct Row {
  std::int64_t length;
  std::int64_t source_stride;
  std::int64_t destination_stride;
};

template <typename From, typename To>
void copy_row(Row row, const std::byte* source, std::byte* destination) {
  if constexpr (std::same_as<From, To>) {
    if (row.source_stride == sizeof(To) && row.destination_stride == sizeof(To)) {
      std::memmove(destination, source, row.length * sizeof(To));
      return;
    }
  }
  for (std::int64_t i = 0; i < row.length; ++i) {
    const std::byte* from = source + i * row.source_stride;
    std::byte* to = destination + i * row.destination_stride;
    if constexpr (std::same_as<From, To>) {
      std::memmove(to, from, sizeof(To));
    } else {
      const To value = convert<To>(load<From>(from));
      std::memcpy(to, &value, sizeof value);
    }
  }
}

using RowCopier = void (*)(Row, const std::byte*, std::byte*);

RowCopier find_row_copier(DType from, DType to) {
  return visit_element_type(from, [to]<typename From>(std::type_identity<From>) {
    return visit_element_type(
        to, []<typename To>(std::type_identity<To>) -> RowCopier { return copy_row<From, To>; });
  });
}

/// Calls `visit(lhs_offset, rhs_offset)` with the byte offsets of each index into `shape`.
template <typename Visit>
void for_each_index(Sizes shape, Sizes lhs_strides, Sizes rhs_strides, const Visit& visit,
                    std::int64_t lhs_offset = 0, std::int64_t rhs_offset = 0) {
  if (shape.empty()) {
    visit(lhs_offset, rhs_offset);
    return;
  }
  for (std::int64_t i = 0; i < shape.front(); ++i) {
    for_each_index(shape.subspan(1), lhs_strides.subspan(1), rhs_strides.subspan(1), visit,
                   lhs_offset + i * lhs_strides.front(), rhs_offset + i * rhs_strides.front());
  }
}

std::int64_t element_bytes(DType dtype) { return static_cast<std::int64_t>(size_of(dtype)); }

struct AddressRange {
  std::intptr_t begin;
  std::intptr_t end;
};

AddressRange bounds_of(const HostView& view) {
  const auto origin = reinterpret_cast<std::intptr_t>(view.data());
  AddressRange range{origin, origin + element_bytes(view.dtype())};
  for (std::size_t axis = 0; axis < view.shape().size(); ++axis) {
    const std::int64_t reach = (view.shape()[axis] - 1) * view.strides()[axis];
    (reach < 0 ? range.begin : range.end) += reach;
  }
  return range;
}

std::vector<std::intptr_t> element_addresses(const HostView& view) {
  const auto origin = reinterpret_cast<std::intptr_t>(view.data());
  std::vector<std::intptr_t> addresses;
  addresses.reserve(view.size());
  for_each_index(view.shape(), view.strides(), view.strides(),
                 [&](std::int64_t offset, std::int64_t) { addresses.push_back(origin + offset); });
  return addresses;
}

}  // namespace

Strides row_major_strides(DType dtype, const Shape& shape) {
  Strides strides(shape.size());
  std::int64_t stride = element_bytes(dtype);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    if (__builtin_mul_overflow(stride, std::max<std::int64_t>(shape[axis], 1), &stride)) {
      fail<ValueError>(to_string(dtype, shape), " has too many elements");
    }
  }
  return strides;
}

std::size_t dense_axes(Sizes shape, DType dtype, Sizes strides) {
  std::int64_t expected = element_bytes(dtype);
  std::size_t axis = shape.size();
  while (axis > 0 && (shape[axis - 1] == 1 || strides[axis - 1] == expected)) {
    expected *= shape[--axis];
  }
  return shape.size() - axis;
}

void copy_elements(Sizes shape, const HostView& source, const MutableHostView& destination) {
  if (std::ranges::find(shape, 0) != shape.end()) return;

  // A row spans the axes that are dense on both sides, or else the last axis.
  std::size_t row_axes = std::min(dense_axes(shape, source.dtype(), source.strides()),
                                  dense_axes(shape, destination.dtype(), destination.strides()));
  const Sizes dense = shape.last(row_axes);
  Row row{std::accumulate(dense.begin(), dense.end(), std::int64_t{1}, std::multiplies()),
          element_bytes(source.dtype()), element_bytes(destination.dtype())};
  if (row_axes == 0 && !shape.empty()) {
    row = {shape.back(), source.strides().back(), destination.strides().back()};
    row_axes = 1;
  }

  const RowCopier copier = find_row_copier(source.dtype(), destination.dtype());
  const auto* from = static_cast<const std::byte*>(source.data());
  auto* to = static_cast<std::byte*>(destination.data());
  for_each_index(shape.first(shape.size() - row_axes), source.strides(), destination.strides(),
                 [&](std::int64_t source_offset, std::int64_t destination_offset) {
                   copier(row, from + source_offset, to + destination_offset);
                 });
}

bool overlap(const HostView& lhs, const HostView& rhs) {
  if (lhs.size() == 0 || rhs.size() == 0) return false;
  const AddressRange lhs_bounds = bounds_of(lhs);
  const AddressRange rhs_bounds = bounds_of(rhs);
  if (lhs_bounds.end <= rhs_bounds.begin || rhs_bounds.end <= lhs_bounds.begin) return false;
  if (lhs.is_contiguous() && rhs.is_contiguous()) return true;

  std::vector<std::intptr_t> taken = element_addresses(lhs);
  std::ranges::sort(taken);
  return std::ranges::any_of(element_addresses(rhs), [&](std::intptr_t address) {
    const auto nearest = std::ranges::upper_bound(taken, address - element_bytes(lhs.dtype()));
    return nearest != taken.end() && *nearest < address + element_bytes(rhs.dtype());
  });
}

bool overlaps_itself(const HostView& view) {
  if (view.is_contiguous()) return false;
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::size_t axis = 0; axis < view.shape().size(); ++axis) {
    const std::int64_t size = view.shape()[axis];
    if (size > 1) axes.emplace_back(std::abs(view.strides()[axis]), size);
  }
  // Each axis must step over all that the finer ones cover.
  std::ranges::sort(axes);
  std::int64_t covered = element_bytes(view.dtype());
  for (const auto& [stride, size] : axes) {
    if (stride < covered) return true;
    covered += stride * (size - 1);
  }
  return false;
}

}  // namespace abele::runtime
