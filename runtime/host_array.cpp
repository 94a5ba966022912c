#include "abele/host_array.h"

#include <algorithm>
#include <cstdlib>

#include <sys/mman.h>

#include "runtime/fail.h"
#include "runtime/file_memory.h"
#include "runtime/strided.h"

namespace abele {

HostView::HostView(const void* data, DType dtype, Shape shape, Strides strides, MemoryKind memory)
    : data_(data),
      dtype_(dtype),
      shape_(std::move(shape)),
      strides_(strides.empty() ? runtime::row_major_strides(dtype, shape_) : std::move(strides)),
      memory_(memory),
      size_(element_count(shape_)) {
  if (strides_.size() != shape_.size()) {
    fail<ValueError>("HostView: strides ", to_string(strides_), " do not fit shape ",
                     to_string(shape_));
  }
  if (data_ == nullptr && size_ != 0) {
    fail<ValueError>("HostView: the data of ", to_string(dtype_, shape_), " is null");
  }
}

bool HostView::is_contiguous() const {
  return size_ == 0 || runtime::dense_axes(shape_, dtype_, strides_) == shape_.size();
}

void HostView::require_size(std::size_t available) const {
  if (std::cmp_not_equal(available, size_)) {
    fail<ValueError>("HostView: shape ", to_string(shape_), " needs ", size_, " elements, but ",
                     available, " were given");
  }
}

HostArray::HostArray(DType dtype, Shape shape)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      data_(std::calloc(std::max<std::size_t>(size_, 1), size_of(dtype))) {
  if (!data_) fail<MemoryError>("cannot allocate a host array of ", to_string(dtype_, shape_));
}

HostArray::HostArray(const HostView& source) : HostArray(source, source.dtype()) {}

HostArray::HostArray(const HostView& source, DType dtype) : HostArray(dtype, source.shape()) {
  copy(source, view());
}

HostArray::HostArray(DType dtype, Shape shape, Data data)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      data_(std::move(data)) {}

HostArray HostArray::in_file(DType dtype, Shape shape, const std::string& folder) {
  // This refuses a shape whose bytes cannot be counted.
  runtime::row_major_strides(dtype, shape);
  const std::span<std::byte> memory = runtime::map_temporary_file(
      element_count(shape) * static_cast<std::int64_t>(size_of(dtype)), folder);
  return {dtype, std::move(shape), Data(memory.data(), Free{memory.size()})};
}

void HostArray::Free::operator()(void* memory) const {
  if (mapped_bytes != 0) {
    munmap(memory, mapped_bytes);
  } else {
    std::free(memory);
  }
}

void HostArray::require_dtype(DType requested) const {
  if (requested != dtype_) {
    fail<TypeError>("HostArray: cannot read ", to_string(dtype_, shape_), " as ",
                    name_of(requested));
  }
}

void HostArray::require_one_element() const {
  if (size_ != 1) {
    fail<ValueError>("item: ", to_string(dtype_, shape_), " has ", size_, " elements, not 1");
  }
}

void copy(const HostView& source, const MutableHostView& destination) {
  if (source.shape() != destination.shape()) {
    fail<ValueError>("copy: shapes differ: source ", to_string(source.shape()), ", destination ",
                     to_string(destination.shape()));
  }
  runtime::copy_elements(source.shape(), source, destination);
}

}  // namespace abele
