#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "abele/dtype.h"
#include "abele/export.h"
#include "abele/shape.h"

namespace abele {

/// The distance in bytes between neighbours along each axis. Zero and negative strides are legal.
using Strides = std::vector<std::int64_t>;

/// Where the memory of a view lies.
enum class MemoryKind : std::uint8_t { host };

/// An array or container whose elements lie side by side.
template <typename R>
concept ElementRange = std::ranges::contiguous_range<R> && std::ranges::sized_range<R> &&
                       Element<std::ranges::range_value_t<R>>;

/// Borrows an array for reading. The memory may have any alignment and any strides.
class ABELE_API HostView {
 public:
  /// Empty `strides` mean row-major order.
  HostView(const void* data, DType dtype, Shape shape, Strides strides = {},
           MemoryKind memory = MemoryKind::host);

  template <Element T>
  HostView(const T* data, Shape shape) : HostView(data, dtype_of<T>, std::move(shape)) {}

  /// Throws ValueError unless `elements` fills `shape` exactly.
  template <ElementRange R>
  HostView(const R& elements, Shape shape)
    requires(!std::is_array_v<R>)
      : HostView(std::ranges::data(elements), std::move(shape)) {
    require_size(std::ranges::size(elements));
  }

  /// A view of rank 1.
  template <ElementRange R>
  HostView(const R& elements)
      : HostView(std::ranges::data(elements), {std::ranges::ssize(elements)}) {}

  const void* data() const { return data_; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  /// One for each axis, even if none were given.
  const Strides& strides() const { return strides_; }
  MemoryKind memory() const { return memory_; }
  /// The number of elements.
  std::int64_t size() const { return size_; }
  /// What the elements take, without any gaps.
  std::size_t byte_size() const { return static_cast<std::size_t>(size_) * size_of(dtype_); }
  /// Whether the elements lie in row-major order with no gaps.
  bool is_contiguous() const;

 private:
  void require_size(std::size_t available) const;

  const void* data_;
  DType dtype_;
  Shape shape_;
  Strides strides_;
  MemoryKind memory_;
  std::int64_t size_;
};

/// Borrows an array for writing.
class ABELE_API MutableHostView : public HostView {
 public:
  MutableHostView(void* data, DType dtype, Shape shape, Strides strides = {},
                  MemoryKind memory = MemoryKind::host)
      : HostView(data, dtype, std::move(shape), std::move(strides), memory) {}

  template <Element T>
  MutableHostView(T* data, Shape shape) : HostView(data, std::move(shape)) {}

  template <ElementRange R>
    requires(std::ranges::output_range<R, std::ranges::range_value_t<R>> &&
             std::ranges::borrowed_range<R> && !std::is_array_v<std::remove_reference_t<R>>)
  MutableHostView(R&& elements, Shape shape) : HostView(elements, std::move(shape)) {}

  template <ElementRange R>
    requires(std::ranges::output_range<R, std::ranges::range_value_t<R>> &&
             std::ranges::borrowed_range<R>)
  MutableHostView(R&& elements) : HostView(elements) {}

  void* data() const { return const_cast<void*>(HostView::data()); }
};

/// Owns a row-major array. Copying it copies the elements.
class ABELE_API HostArray {
 public:
  /// An array of zeros.
  HostArray(DType dtype, Shape shape);
  /// A copy of `source`.
  explicit HostArray(const HostView& source);
  /// A copy of `source`, converted as `copy` does.
  HostArray(const HostView& source, DType dtype);

  /// An array of zeros whose memory is a nameless file in `folder`, so that it may exceed RAM. A
  /// copy of it is an ordinary array.
  static HostArray in_file(DType dtype, Shape shape, const std::string& folder);

  /// `HostArray::of<float>({2, 2}, {1, 2, 3, 4})`.
  template <Element T>
  static HostArray of(Shape shape, std::initializer_list<T> elements) {
    return HostArray(HostView(elements, std::move(shape)));
  }

  /// An array of rank 0.
  template <Element T>
  static HostArray scalar(T value) {
    return HostArray(HostView(&value, {}));
  }

  HostArray(const HostArray& other) : HostArray(other.view()) {}
  HostArray(HostArray&&) noexcept = default;
  HostArray& operator=(const HostArray& other) { return *this = HostArray(other); }
  HostArray& operator=(HostArray&&) noexcept = default;
  ~HostArray() = default;

  void* data() { return data_.get(); }
  const void* data() const { return data_.get(); }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  std::int64_t size() const { return size_; }
  std::size_t byte_size() const { return static_cast<std::size_t>(size_) * size_of(dtype_); }

  HostView view() const { return {data(), dtype_, shape_}; }
  MutableHostView view() { return {data(), dtype_, shape_}; }
  operator HostView() const { return view(); }
  operator MutableHostView() & { return view(); }

  /// The elements. Throws TypeError unless `T` matches the dtype.
  template <Element T>
  std::span<T> span() {
    require_dtype(dtype_of<T>);
    return {static_cast<T*>(data()), static_cast<std::size_t>(size_)};
  }

  template <Element T>
  std::span<const T> span() const {
    require_dtype(dtype_of<T>);
    return {static_cast<const T*>(data()), static_cast<std::size_t>(size_)};
  }

  /// The only element. Throws ValueError if there are more or fewer.
  template <Element T>
  T item() const {
    require_one_element();
    return span<T>().front();
  }

 private:
  struct Free {
    ABELE_API void operator()(void* memory) const;

    /// 0 for memory from the heap.
    std::size_t mapped_bytes;
  };
  using Data = std::unique_ptr<void, Free>;

  HostArray(DType dtype, Shape shape, Data data);

  void require_dtype(DType requested) const;
  void require_one_element() const;

  DType dtype_;
  Shape shape_;
  std::int64_t size_;
  Data data_;
};

/// Copies between views of equal shape, converting each element, and allocates nothing. Floats
/// round to nearest, and truncate and saturate on their way to integers. An integer that the
/// destination's integer dtype cannot hold is a ValueError.
ABELE_API void copy(const HostView& source, const MutableHostView& destination);

}  // namespace abele
