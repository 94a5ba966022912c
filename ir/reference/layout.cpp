#include "ir/reference/layout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

namespace abele::ir::reference {

int64_t stride_of(Shape shape, int64_t axis) {
  return mlir::ShapedType::getNumElements(shape.drop_front(axis + 1));
}

Array strided_indices(Shape shape, Shape strides, int64_t first) {
  Array indices = Array::indices(mlir::ShapedType::getNumElements(shape));
  indices.fill([&](int64_t point) {
    int64_t index = first;
    for (auto [size, stride] : llvm::zip(llvm::reverse(shape), llvm::reverse(strides))) {
      index += point % size * stride;
      point /= size;
    }
    return index;
  });
  return indices;
}

Array transposed_indices(Shape shape, Shape permutation) {
  llvm::SmallVector<int64_t> sizes;
  llvm::SmallVector<int64_t> strides;
  for (int64_t axis : permutation) {
    sizes.push_back(shape[axis]);
    strides.push_back(stride_of(shape, axis));
  }
  return strided_indices(sizes, strides);
}

Array sliced_indices(Shape shape, Shape starts, Shape sizes, Shape steps) {
  if (llvm::is_contained(sizes, 0)) return Array::indices(0);
  int64_t first = 0;
  llvm::SmallVector<int64_t> strides;
  for (int64_t axis : llvm::seq(std::ssize(shape))) {
    first += starts[axis] * stride_of(shape, axis);
    strides.push_back(sizes[axis] > 1 ? steps[axis] * stride_of(shape, axis) : 0);
  }
  return strided_indices(sizes, strides, first);
}

}  // namespace abele::ir::reference
