#include "runtime/session/state.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "runtime/fail.h"

namespace abele::detail {

std::shared_ptr<SessionContext> SessionState::start(Site site, std::unique_ptr<Engine> engine,
                                                    Manifest manifest, bool attach) {
  const auto state =
      std::make_shared<SessionState>(std::move(site), std::move(engine), std::move(manifest));
  if (attach) state->attach();
  return state->add_context();
}

SessionState::SessionState(Site site, std::unique_ptr<Engine> engine, Manifest manifest)
    : site_(std::move(site)),
      engine_(std::move(engine)),
      manifest_(std::move(manifest)),
      weights_(manifest_, site_.world()) {}

std::shared_ptr<SessionContext> SessionState::add_context() {
  auto context = std::make_shared<SessionContext>(shared_from_this());
  const Gate::Writer writer(gate_);
  if (attached_) equip(*context);
  std::erase_if(contexts_, [](const auto& other) { return other.expired(); });
  contexts_.push_back(context);
  return context;
}

void SessionState::enter_scope() {
  const Gate::Writer writer(gate_);
  if (!attached_) attach();
  ++open_scopes_;
}

void SessionState::exit_scope(bool failed, const StopCondition& stop) {
  const Gate::Writer writer(gate_);
  if (--open_scopes_ > 0) return;
  const absl::Cleanup leave = [this] { detach(); };
  if (site_.settings().download_on_exit && !failed && read_only_variable() == nullptr)
    download_now(stop);
}

void SessionState::run(SessionContext& context, std::size_t program, runtime::Transfers& transfers,
                       const StopCondition& stop) {
  const auto execute = [&](bool writes_variables) {
    require_attached("run");
    runtime::StopCheck stop_check(stop.token, stop.poll);
    stop_check();
    transfers.begin();
    weights_.mark_stale(writes_variables);
    context.crew_->run(
        [&](const runtime::Replica& replica) {
          runtime::Recorder* recorder =
              context.profiler_ ? &context.profiler_->recorder(replica.position) : nullptr;
          context.runners_[replica.position]->run(program, transfers, replica, recorder);
        },
        stop_check);
    transfers.end();
  };
  if (manifest_.signature.programs[program].writes_variables) {
    const Gate::Writer writer(gate_);
    execute(/*writes_variables=*/true);
  } else {
    const Gate::Reader reader(gate_, context.queue_);
    execute(/*writes_variables=*/false);
  }
}

void SessionState::upload() {
  const Gate::Writer writer(gate_);
  require_attached("weights_from_host");
  weights_.upload();
}

void SessionState::download(const StopCondition& stop) {
  const Gate::Writer writer(gate_);
  require_attached("weights_to_host");
  if (const Manifest::Data* variable = read_only_variable()) {
    fail<ValueError>("weights_to_host: '", variable->name, "' is mapped read-only");
  }
  download_now(stop);
}

void SessionState::download_now(const StopCondition& stop) {
  runtime::StopCheck stop_check(stop.token, stop.poll);
  weights_.download(stop_check);
}

void SessionState::download_for(std::span<const std::size_t> positions, const StopCondition& stop) {
  const auto is_stale = [&](std::size_t position) { return weights_.is_stale(position); };
  if (std::ranges::any_of(positions, is_stale)) download_now(stop);
}

std::vector<HostArray> SessionState::read(std::span<const std::size_t> positions) {
  std::vector<HostArray> arrays;
  inspect(positions, {}, [&](std::span<const HostView> values) {
    arrays = std::vector<HostArray>(values.begin(), values.end());
  });
  return arrays;
}

void SessionState::inspect(std::span<const std::size_t> positions, const StopCondition& stop,
                           absl::FunctionRef<void(std::span<const HostView>)> look) {
  std::vector<HostView> values;
  values.reserve(positions.size());
  const Gate::Writer writer(gate_);
  download_for(positions, stop);
  for (const std::size_t position : positions) values.push_back(weights_.read(position));
  look(values);
}

void SessionState::refresh(std::span<const std::size_t> positions, const StopCondition& stop) {
  const Gate::Writer writer(gate_);
  download_for(positions, stop);
}

void SessionState::write(Weights::Writes writes) {
  const Gate::Writer writer(gate_);
  weights_.write(std::move(writes));
}

SessionStats SessionState::stats(SessionContext& context) {
  const Gate::Reader reader(gate_, context.queue_);
  SessionStats stats = engine_->stats();
  stats.arena_bytes = context.device_bytes_;
  stats.remote_bytes = context.remote_bytes_;
  stats.uploads = weights_.uploads();
  stats.downloads = weights_.downloads();
  return stats;
}

const Compiled& SessionState::compiled(std::string_view caller) const {
  const Compiled* compiled = engine_->compiled();
  if (compiled == nullptr) {
    fail<ValueError>(caller, ": the device 'reference' has no kernels; use 'cpu'");
  }
  return *compiled;
}

void SessionState::start_profile(SessionContext& context, std::int64_t max_events) {
  const Gate::Reader reader(gate_, context.queue_);
  if (context.profiler_) fail<RuntimeError>("profile: the Session is being profiled already");
  context.profiler_ = std::make_unique<runtime::Profiler>(compiled("profile").executable,
                                                          site_.world().replication, max_events);
}

Profile SessionState::read_profile(SessionContext& context) {
  const Gate::Reader reader(gate_, context.queue_);
  return context.profiler_->profile();
}

Profile SessionState::stop_profile(SessionContext& context) {
  const Gate::Reader reader(gate_, context.queue_);
  return std::exchange(context.profiler_, nullptr)->profile();
}

void SessionState::require_attached(std::string_view caller) const {
  if (!attached_) {
    fail<ValueError>(caller, ": the Session is detached, as no scope is open; enter it first");
  }
}

const Manifest::Data* SessionState::read_only_variable() const {
  const auto found = std::ranges::find_if(manifest_.data, &Manifest::Data::is_read_only_mapping);
  return found != manifest_.data.end() ? &*found : nullptr;
}

void SessionState::attach() {
  absl::Cleanup undo = [this] { detach(); };
  site_.join_job();
  weights_.attach(site_.devices());
  for (const auto& entry : contexts_) {
    if (const auto context = entry.lock()) equip(*context);
  }
  std::move(undo).Cancel();
  attached_ = true;
}

void SessionState::detach() {
  attached_ = false;
  for (const auto& entry : contexts_) {
    if (const auto context = entry.lock()) {
      context->crew_.reset();
      context->runners_.clear();
    }
  }
  weights_.detach();
}

void SessionState::equip(SessionContext& context) {
  const runtime::ReplicaStores& stores = weights_.stores();
  while (std::ssize(context.runners_) < site_.world().replication.local) {
    context.runners_.push_back(engine_->create_runner(stores[context.runners_.size()]));
  }
  context.crew_ = std::make_unique<runtime::Crew>(site_.world());
  context.device_bytes_ = context.runners_.front()->bytes() + stores[0].bytes();
  context.remote_bytes_ = stores[0].remote_bytes();
}

}  // namespace abele::detail
