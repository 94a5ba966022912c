#include "frontend/nn/placement.h"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "abele/context.h"
#include "abele/mapped_variable.h"
#include "abele/nn/mode.h"
#include "abele/ops/io.h"
#include "abele/ops/remote.h"
#include "abele/ops/var_updates.h"
#include "abele/remote_variable.h"
#include "frontend/nn/checks.h"
#include "frontend/nn/parameter_data.h"

namespace abele::nn {
namespace detail {
namespace {

/// It holds positions in the Ir's tables, since handles would keep the Ir alive for ever.
struct Place {
  std::uint32_t variable;
  /// What ops use: the variable itself, its shard, or else its remote buffer.
  std::uint32_t holder;
  std::uint64_t version;
  bool is_assigned = false;
};

using Places = std::map<std::weak_ptr<ParameterData>, Place, std::owner_less<>>;

/// Only the thread that builds `ir` uses the result.
Places& places_in(const Ir& ir) {
  static std::mutex mutex;
  static std::map<std::weak_ptr<abele::detail::IrState>, Places, std::owner_less<>> all;
  const std::scoped_lock lock(mutex);
  std::erase_if(all, [](const auto& entry) { return entry.first.expired(); });
  return all[ir.state()];
}

template <typename Object>
Object object_at(const Ir& ir, std::uint32_t position) {
  return Object(abele::detail::Handle(ir.state(), position));
}

Place create_variable(const Parameter& parameter, const Ir& ir) {
  const SharedArray value = parameter.value();
  const VariableOptions options{.dtype = parameter.dtype(), .name = parameter.name()};
  const auto place = [&](const Tensor& variable, const auto& holder) {
    return Place{variable.handle().index(), holder.handle().index(), parameter.data()->version};
  };
  const Storage storage = parameter.data()->storage;
  const bool is_sharded = storage.sharded && ir.replication_factor() > 1;

  const GraphScope scope = ir.main_graph().enter();
  if (storage.remote && is_sharded) {
    const RemoteBuffer buffer = replica_sharded_buffer(parameter.shape(), parameter.dtype());
    return place(remote_replica_sharded_variable(value.view, buffer, 0, options), buffer);
  }
  if (storage.remote) {
    const RemoteBuffer buffer = remote_buffer(parameter.shape(), parameter.dtype());
    return place(remote_variable(value.view, buffer, 0, options), buffer);
  }
  if (is_sharded) {
    const auto [handle, shard] = replica_sharded_variable(value.view, options);
    return place(handle, shard);
  }
  const Tensor whole = value.view.is_contiguous()
                           ? shared_variable(value.view, value.owner, options)
                           : variable(value.view, options);
  return place(whole, whole);
}

Place& place_of(const Parameter& parameter, const Ir& ir) {
  Places& places = places_in(ir);
  const auto found = places.find(parameter.data());
  if (found != places.end()) return found->second;
  return places.emplace(parameter.data(), create_variable(parameter, ir)).first->second;
}

thread_local Substitution* innermost = nullptr;

}  // namespace

std::vector<Placed> parameters_in(const Ir& ir) {
  std::vector<Placed> placed;
  for (const auto& [weak, place] : places_in(ir)) {
    if (const auto data = weak.lock()) {
      placed.push_back({Parameter(data), object_at<Tensor>(ir, place.variable), place.version,
                        place.is_assigned});
    }
  }
  std::ranges::sort(placed, {}, [](const Placed& each) { return each.variable.handle().index(); });
  return placed;
}

Substitution::Substitution(const std::vector<Parameter>& parameters,
                           const std::vector<Tensor>& tensors)
    : outer_(std::exchange(innermost, this)) {
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    tensors_.emplace(parameters[i].data().get(), tensors[i]);
  }
}

Substitution::~Substitution() { innermost = outer_; }

const Tensor* Substitution::find(const Parameter& parameter) {
  for (Substitution* open = innermost; open != nullptr; open = open->outer_) {
    const auto found = open->tensors_.find(parameter.data().get());
    if (found == open->tensors_.end()) continue;
    open->is_used_ = true;
    return &found->second;
  }
  return nullptr;
}

void Substitution::note_assignment(const Parameter& parameter) {
  for (Substitution* open = innermost; open != nullptr; open = open->outer_) {
    if (std::ranges::count(open->assigned_, parameter) == 0) open->assigned_.push_back(parameter);
  }
}

}  // namespace detail

Tensor Parameter::master(Location where) const {
  const LocationScope blame(where);
  if (const Tensor* substitute = detail::Substitution::find(*this)) {
    return ops::identity(*substitute);
  }
  const Ir ir = get_ir();
  const std::uint32_t holder = detail::place_of(*this, ir).holder;
  return data_->storage.remote ? ops::remote_load(detail::object_at<RemoteBuffer>(ir, holder), 0)
                               : ops::identity(detail::object_at<Tensor>(ir, holder));
}

Tensor Parameter::tensor(Location where) const {
  const Tensor whole = master(where);
  return is_state() ? whole : to_compute_dtype(whole, where);
}

void Parameter::assign(const Tensor& value, Location where) const {
  const LocationScope blame(where);
  detail::Call{"assign", where}.require(detail::Substitution::find(*this) == nullptr, "'", name(),
                                        "' cannot change while its gradient is being taken");
  const Ir ir = get_ir();
  detail::Place& place = detail::place_of(*this, ir);
  if (data_->storage.remote) {
    ops::remote_store(detail::object_at<RemoteBuffer>(ir, place.holder), 0, value);
  } else {
    ops::var_updates::copy_var_update_(detail::object_at<Tensor>(ir, place.holder), value);
  }
  place.is_assigned = true;
  detail::Substitution::note_assignment(*this);
}

}  // namespace abele::nn
