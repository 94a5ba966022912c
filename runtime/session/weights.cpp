#include "runtime/session/weights.h"

#include <algorithm>

#include "runtime/fail.h"

namespace abele::detail {
namespace {

std::byte* row_at(const HostView& array, std::int64_t index, std::int64_t row_bytes) {
  return static_cast<std::byte*>(const_cast<void*>(array.data())) + index * row_bytes;
}

}  // namespace

Weights::Weights(const Manifest& manifest, const runtime::World& world)
    : manifest_(manifest), world_(world), own_copies_(manifest.data.size()) {}

void Weights::attach(const runtime::Devices& devices) {
  stores_ = std::make_unique<runtime::ReplicaStores>(world_, devices, manifest_.signature.variables,
                                                     manifest_.remote_dir);
  for (std::size_t i = 0; i < own_copies_.size(); ++i) {
    if (!manifest_.data[i].is_variable) send(i);
  }
  upload();
}

void Weights::detach() {
  stores_.reset();
  stale_ = written_ = false;
}

void Weights::mark_stale(bool writes_variables) {
  require_own_memory();
  // The Session's gate orders this before the next read.
  stale_.store(true, std::memory_order_relaxed);
  if (writes_variables) written_ = true;
}

void Weights::upload() {
  require_own_memory();
  for (std::size_t i = 0; i < own_copies_.size(); ++i) {
    if (manifest_.data[i].is_variable) send(i);
  }
  stale_ = written_ = false;
  ++uploads_;
}

void Weights::download(runtime::StopCheck& stop) {
  require_own_memory();
  std::vector<runtime::ReplicaStores::Download> downloads;
  for (std::size_t i = 0; i < own_copies_.size(); ++i) {
    const Manifest::Data& data = manifest_.data[i];
    if (!data.is_variable || !data.residence) continue;
    // The user may have changed a mapping, so the runs alone do not tell whether it is up to date.
    if (data.is_writable_mapping()) {
      downloads.push_back({*data.residence, data.writable_mapping()});
    } else if (written_ && data.may_change) {
      downloads.push_back({*data.residence, own_copy(i)});
    }
  }
  stores_->download(downloads, stop);
  ++downloads_;
  stale_ = written_ = false;
  for (std::size_t i = 0; i < own_copies_.size(); ++i) flush(i);
}

HostView Weights::read(std::size_t position) {
  require_own_memory();
  const Manifest::Data& data = manifest_.data[position];
  // Before the first download, the groups' values are spread over their replicas' rows.
  const HostView copy = data.has_more_rows_when_read() ? own_copy(position) : host_copy(position);
  return {copy.data(), copy.dtype(), data.shape_when_read};
}

void Weights::write(Writes writes) {
  require_own_memory();
  for (auto& [position, array] : writes) {
    const Manifest::Data& data = manifest_.data[position];
    if (data.is_writable_mapping()) {
      copy(array, data.writable_mapping());
    } else {
      own_copies_[position] = std::move(array);
    }
    if (stores_) send(position);
  }
  if (stores_ && !writes.empty()) ++uploads_;
  for (const auto& write : writes) flush(write.first);
}

void Weights::require_own_memory() const {
  if (!manifest_.remote_dir || fork_generation_ == runtime::fork_generation() ||
      std::ranges::none_of(manifest_.signature.variables, &runtime::Signature::Variable::remote)) {
    return;
  }
  fail<RuntimeError>(
      "this process was forked after the Session was made, and shares the files of its remote "
      "memory with its parent; make a Session after the fork");
}

HostView Weights::host_copy(std::size_t position) const {
  const std::optional<HostArray>& own = own_copies_[position];
  return own ? own->view() : manifest_.data[position].initial;
}

MutableHostView Weights::own_copy(std::size_t position) {
  std::optional<HostArray>& own = own_copies_[position];
  if (own) return *own;
  const Manifest::Data& data = manifest_.data[position];
  const MutableHostView rows = own.emplace(manifest_.new_array(data, data.shape_when_read));
  // It starts as the initial data, so that a download that fails loses nothing.
  const auto& [variable, entry, bytes, distribution] = *data.residence;
  const bool spreads_groups = data.initial.size() != rows.size();
  for (std::int64_t row = 0; row < distribution->rows(); ++row) {
    const std::int64_t source = spreads_groups ? distribution->groups.group_of(row) : row;
    std::copy_n(row_at(data.initial, source, bytes), bytes, row_at(rows, row, bytes));
  }
  return rows;
}

void Weights::flush(std::size_t position) const {
  const Manifest::Data& data = manifest_.data[position];
  if (data.is_writable_mapping() && data.flush) data.flush();
}

void Weights::send(std::size_t position) const {
  if (const auto& residence = manifest_.data[position].residence) {
    stores_->upload(*residence, host_copy(position));
  }
}

}  // namespace abele::detail
