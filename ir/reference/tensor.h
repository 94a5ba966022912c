#pragma once

#include <memory>
#include <optional>

#include "ir/reference/array.h"

namespace abele::ir::reference {

/// A storage, or a view of some. Copies of a handle share the storage.
class Tensor {
 public:
  explicit Tensor(Array data);

  /// The view in which the elements of each source lie at its `positions`.
  static Tensor joined(llvm::ArrayRef<Tensor> sources, llvm::ArrayRef<Array> positions);
  /// The view whose element i is element `order[i]` of this one.
  Tensor reordered(const Array& order) const;

  /// The elements in row-major order. A later write may change them.
  Array elements() const;
  Array snapshot() const { return places_ ? elements() : elements().copy(); }
  /// For a tensor that is no view.
  bool was_written() const { return storages_.front()->written; }
  /// `values` must not lie in the storage.
  void write(const Array& values) const;

 private:
  struct Storage {
    Array data;
    bool written = false;
  };

  Tensor() = default;

  int64_t place_of(int64_t element) const {
    return places_ ? places_->get<int64_t>(element) : element;
  }
  /// Calls `visit` with each element's number, storage and index there, storage by storage.
  void for_each_element(llvm::function_ref<void(int64_t, const Array&, int64_t)> visit) const;

  /// One storage may be here several times.
  llvm::SmallVector<std::shared_ptr<Storage>, 1> storages_;
  /// Where each element lies when the storages are laid end to end, unless this is all of one
  /// storage in order.
  std::optional<Array> places_;
};

}  // namespace abele::ir::reference
