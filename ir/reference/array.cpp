#include "ir/reference/array.h"

#include <algorithm>
#include <new>

namespace abele::ir::reference {
namespace {

Element element_for(mlir::Type type) {
  if (type.isF32()) return Element::kF32;
  if (type.isF64()) return Element::kF64;
  bool no_sign = is_unsigned(type) || is_narrow_float(type);
  switch (type.getIntOrFloatBitWidth()) {
    case 1: return Element::kBool;
    case 8: return no_sign ? Element::kU8 : Element::kI8;
    case 16: return no_sign ? Element::kU16 : Element::kI16;
    case 32: return no_sign ? Element::kU32 : Element::kI32;
    default: return no_sign ? Element::kU64 : Element::kI64;
  }
}

const llvm::fltSemantics* narrow_semantics(mlir::Type type) {
  return is_narrow_float(type) ? &mlir::cast<mlir::FloatType>(type).getFloatSemantics() : nullptr;
}

size_t size_of(Element element) {
  return with_type(element, [](auto zero) { return sizeof(zero); });
}

std::shared_ptr<std::byte> allocate(size_t count, size_t size) {
  if (count > std::numeric_limits<size_t>::max() / size) throw std::bad_array_new_length();
  // Under AddressSanitizer, the throwing form would abort instead.
  void* memory = ::operator new(count * size, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return {static_cast<std::byte*>(memory), [](std::byte* held) { ::operator delete(held); }};
}

}  // namespace

Array::Array(Element element, const llvm::fltSemantics* narrow, int64_t count)
    : element_(element), narrow_(narrow), count_(count), data_(allocate(count, size_of(element))) {}

Array::Array(TensorType type)
    : Array(element_for(type.getElementType()), narrow_semantics(type.getElementType()),
            type.getNumElements()) {}

Array::Array(TensorType type, std::span<std::byte> memory)
    : element_(element_for(type.getElementType())),
      narrow_(narrow_semantics(type.getElementType())),
      count_(type.getNumElements()),
      data_(std::shared_ptr<void>(), memory.data()) {}

std::span<std::byte> Array::bytes() const { return {data_.get(), count_ * size_of(element_)}; }

float Array::get_narrow(int64_t index) const {
  size_t size = size_of(element_);
  uint16_t bits = 0;
  std::memcpy(&bits, data_.get() + index * size, size);
  return llvm::APFloat(*narrow_, llvm::APInt(8 * size, bits)).convertToFloat();
}

void Array::set_narrow(int64_t index, llvm::APFloat value) const {
  bool inexact = false;
  value.convert(*narrow_, llvm::APFloat::rmNearestTiesToEven, &inexact);
  uint64_t bits = value.bitcastToAPInt().getZExtValue();
  size_t size = size_of(element_);
  std::memcpy(data_.get() + index * size, &bits, size);
}

Array Array::copy() const {
  Array result = like(count_);
  std::ranges::copy(bytes(), result.data_.get());
  return result;
}

void Array::copy_element(int64_t index, const Array& source, int64_t source_index) const {
  size_t size = size_of(element_);
  std::memcpy(data_.get() + index * size, source.data_.get() + source_index * size, size);
}

Array Array::gather(const Array& indices) const {
  Array result = like(indices.count());
  for (int64_t i = 0; i < indices.count(); ++i) {
    result.copy_element(i, *this, indices.get<int64_t>(i));
  }
  return result;
}

void Array::scatter(const Array& indices, const Array& values) const {
  for (int64_t i = 0; i < indices.count(); ++i) copy_element(indices.get<int64_t>(i), values, i);
}

}  // namespace abele::ir::reference
