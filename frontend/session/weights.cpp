#include "frontend/session/weights.h"

namespace abele::detail {

Weights::Weights(const Catalog& catalog, const runtime::Device& device)
    : catalog_(catalog), device_(device), own_copies_(catalog.data().size()) {}

void Weights::attach() {
  store_ = std::make_unique<runtime::VariableStore>(device_, catalog_.signature().variables);
  for (std::size_t i = 0; i < own_copies_.size(); ++i) {
    if (!catalog_.data()[i].is_variable) send(i);
  }
  upload();
}

void Weights::detach() {
  store_.reset();
  stale_ = written_ = false;
}

void Weights::mark_stale(bool writes_variables) {
  // The Session's gate orders this before the next read.
  stale_.store(true, std::memory_order_relaxed);
  if (writes_variables) written_ = true;
}

void Weights::upload() {
  for (std::size_t i = 0; i < own_copies_.size(); ++i) {
    if (catalog_.data()[i].is_variable) send(i);
  }
  stale_ = written_ = false;
  ++uploads_;
}

void Weights::download() {
  ++downloads_;
  for (std::size_t i = 0; i < own_copies_.size(); ++i) {
    const Catalog::Data& data = catalog_.data()[i];
    // The user may have changed a mapping, so the runs alone do not tell whether it is up to date.
    if (data.is_variable && (written_ || data.is_writable_mapping())) receive(i);
  }
  stale_ = written_ = false;
  for (std::size_t i = 0; i < own_copies_.size(); ++i) flush(i);
}

HostView Weights::read(std::size_t position) {
  if (stale_ && catalog_.data()[position].is_variable) download();
  return host_copy(position);
}

void Weights::write(Writes writes) {
  for (auto& [position, array] : writes) {
    const Catalog::Data& data = catalog_.data()[position];
    if (data.is_writable_mapping()) {
      copy(array, data.mapping->writable_view());
    } else {
      own_copies_[position] = std::move(array);
    }
    if (store_) send(position);
  }
  if (store_ && !writes.empty()) ++uploads_;
  for (const auto& write : writes) flush(write.first);
}

HostView Weights::host_copy(std::size_t position) const {
  const std::optional<HostArray>& own = own_copies_[position];
  return own ? own->view() : catalog_.data()[position].view();
}

void Weights::receive(std::size_t position) {
  const Catalog::Data& data = catalog_.data()[position];
  if (!data.place) return;
  if (data.is_writable_mapping()) {
    store_->download(*data.place, data.mapping->writable_view());
    return;
  }
  std::optional<HostArray>& own = own_copies_[position];
  if (!own) own.emplace(data.view().dtype(), data.view().shape());
  store_->download(*data.place, *own);
}

void Weights::flush(std::size_t position) const {
  const Catalog::Data& data = catalog_.data()[position];
  if (data.is_writable_mapping() && data.mapping->flush) data.mapping->flush();
}

void Weights::send(std::size_t position) const {
  if (const auto place = catalog_.data()[position].place) {
    store_->upload(*place, host_copy(position));
  }
}

}  // namespace abele::detail
