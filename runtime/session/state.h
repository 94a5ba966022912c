#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "abele/export.h"
#include "abele/session_base.h"
#include "absl/functional/function_ref.h"
#include "runtime/session/engine.h"
#include "runtime/session/gate.h"
#include "runtime/session/manifest.h"
#include "runtime/session/site.h"
#include "runtime/session/weights.h"

namespace abele::detail {

class SessionState;

/// What `Session::new_context` makes anew, and copies of a Session share.
class SessionContext {
 public:
  explicit SessionContext(std::shared_ptr<SessionState> state) : state_(std::move(state)) {}

  SessionState& state() const { return *state_; }

 private:
  friend class SessionState;

  std::shared_ptr<SessionState> state_;
  std::mutex queue_;
  /// One for each replica, and none while detached. They go before the state that they refer to.
  std::vector<std::unique_ptr<Runner>> runners_;
  std::unique_ptr<runtime::Crew> crew_;
  /// Null unless a profile is being taken.
  std::unique_ptr<runtime::Profiler> profiler_;
  std::int64_t device_bytes_ = 0;
  std::int64_t remote_bytes_ = 0;
};

/// What all contexts of a Session share. Any thread may call any method.
class ABELE_API SessionState : public std::enable_shared_from_this<SessionState> {
 public:
  /// Gives the first context of a new Session.
  static std::shared_ptr<SessionContext> start(Site site, std::unique_ptr<Engine> engine,
                                               Manifest manifest, bool attach);

  SessionState(Site site, std::unique_ptr<Engine> engine, Manifest manifest);

  const Manifest& manifest() const { return manifest_; }
  bool is_attached() const { return attached_; }

  std::shared_ptr<SessionContext> add_context();
  void enter_scope();
  void exit_scope(bool failed, const StopCondition& stop);

  void run(SessionContext& context, std::size_t program, runtime::Transfers& transfers,
           const StopCondition& stop);

  void upload();
  void download(const StopCondition& stop);
  /// By position in the manifest. All values date from the same moment.
  std::vector<HostArray> read(std::span<const std::size_t> positions);
  /// Shows `look` the same values in place. Nothing runs meanwhile.
  void inspect(std::span<const std::size_t> positions, const StopCondition& stop,
               absl::FunctionRef<void(std::span<const HostView>)> look);
  /// Does the download that reading would, and copies nothing out.
  void refresh(std::span<const std::size_t> positions, const StopCondition& stop);
  void write(Weights::Writes writes);

  SessionStats stats(SessionContext& context);
  /// Throws ValueError on the reference device.
  const Compiled& compiled(std::string_view caller) const;

  void start_profile(SessionContext& context, std::int64_t max_events);
  /// These two need a profile to have been started.
  Profile read_profile(SessionContext& context);
  Profile stop_profile(SessionContext& context);

 private:
  void require_attached(std::string_view caller) const;
  /// A variable that no download can reach, or null.
  const Manifest::Data* read_only_variable() const;
  /// These two need the gate.
  void download_now(const StopCondition& stop);
  void download_for(std::span<const std::size_t> positions, const StopCondition& stop);
  void attach();
  void detach();
  void equip(SessionContext& context);

  Site site_;
  std::unique_ptr<Engine> engine_;
  Manifest manifest_;

  /// Guards all below, the engine, and the contexts' runners.
  Gate gate_;
  Weights weights_;
  std::vector<std::weak_ptr<SessionContext>> contexts_;
  std::atomic<bool> attached_ = false;
  int open_scopes_ = 0;
};

}  // namespace abele::detail
