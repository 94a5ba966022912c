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
  stale_ = false;
}

void Weights::upload() {
  for (std::size_t i = 0; i < own_copies_.size(); ++i) {
    if (catalog_.data()[i].is_variable) send(i);
  }
  stale_ = false;
  ++uploads_;
}

void Weights::download() {
  ++downloads_;
  if (!stale_) return;
  for (std::size_t i = 0; i < own_copies_.size(); ++i) {
    const Catalog::Data& data = catalog_.data()[i];
    if (!data.is_variable || !data.place) continue;
    std::optional<HostArray>& copy = own_copies_[i];
    if (!copy) copy.emplace(data.initial->dtype(), data.initial->shape());
    store_->download(*data.place, *copy);
  }
  stale_ = false;
}

const HostArray& Weights::read(std::size_t position) {
  if (stale_ && catalog_.data()[position].is_variable) download();
  return host_copy(position);
}

void Weights::write(Writes writes) {
  for (auto& [position, array] : writes) {
    own_copies_[position] = std::move(array);
    if (store_) send(position);
  }
  if (store_ && !writes.empty()) ++uploads_;
}

const HostArray& Weights::host_copy(std::size_t position) const {
  const std::optional<HostArray>& copy = own_copies_[position];
  return copy ? *copy : *catalog_.data()[position].initial;
}

void Weights::send(std::size_t position) const {
  if (const auto place = catalog_.data()[position].place) {
    store_->upload(*place, host_copy(position));
  }
}

}  // namespace abele::detail
