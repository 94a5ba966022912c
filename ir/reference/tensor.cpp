#include "ir/reference/tensor.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "llvm/ADT/STLExtras.h"

namespace abele::ir::reference {

Tensor::Tensor(Array data) : storages_{std::make_shared<Storage>(Storage{std::move(data)})} {}

Tensor Tensor::joined(llvm::ArrayRef<Tensor> sources, llvm::ArrayRef<Array> positions) {
  int64_t count = 0;
  for (const Array& part : positions) count += part.count();
  Tensor view;
  view.places_ = Array::indices(count);
  int64_t first = 0;
  for (auto [source, part] : llvm::zip_equal(sources, positions)) {
    for (int64_t i = 0; i < part.count(); ++i) {
      view.places_->set(part.get<int64_t>(i), first + source.place_of(i));
    }
    for (const auto& storage : source.storages_) first += storage->data.count();
    view.storages_.append(source.storages_);
  }
  return view;
}

Tensor Tensor::reordered(const Array& order) const {
  Tensor view = *this;
  view.places_ = places_ ? places_->gather(order) : order;
  return view;
}

Array Tensor::elements() const {
  const Array& first = storages_.front()->data;
  if (!places_) return first;
  Array result = first.like(places_->count());
  for_each_element([&](int64_t element, const Array& data, int64_t index) {
    result.copy_element(element, data, index);
  });
  return result;
}

void Tensor::write(const Array& values) const {
  for (const auto& storage : storages_) storage->written = true;
  if (!places_) {
    std::ranges::copy(values.bytes(), storages_.front()->data.bytes().begin());
    return;
  }
  for_each_element([&](int64_t element, const Array& data, int64_t index) {
    data.copy_element(index, values, element);
  });
}

void Tensor::for_each_element(
    llvm::function_ref<void(int64_t, const Array&, int64_t)> visit) const {
  std::vector<int64_t> order(places_->count());
  std::iota(order.begin(), order.end(), 0);
  if (storages_.size() > 1) {
    std::ranges::sort(order, {}, [&](int64_t element) { return place_of(element); });
  }
  const auto* storage = storages_.begin();
  int64_t first = 0;
  for (int64_t element : order) {
    int64_t place = place_of(element);
    for (; place - first >= (*storage)->data.count(); ++storage) first += (*storage)->data.count();
    visit(element, (*storage)->data, place - first);
  }
}

}  // namespace abele::ir::reference
