#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/profile.h"

// What a Session, which compiles an Ir, has in common with one that was loaded from an export.
namespace abele {
namespace detail {
class SessionContext;
class BoundRun;
}  // namespace detail

struct SessionOptions {
  /// "cpu", "cuda", "cuda:N" or "reference". "cuda" deals the replicas out to all visible GPUs.
  /// "ipu_model" and "ipu_hw" mean ABELE_DEVICE, by default the CPU. Without it, an Ir runs on
  /// the CPU, and an export on the kind of device that it was compiled for.
  std::optional<std::string> device;
  /// This process's replicas share them, though each has at least one. By default
  /// ABELE_NUM_THREADS, or else the cores that this process may use.
  std::optional<int> threads;
  /// A folder that keeps compiled code between processes, or "off". By default ABELE_CACHE_DIR, or
  /// else abele/code in the user's cache folder.
  std::optional<std::filesystem::path> cache_dir;
  /// What to compile for: a CPU level such as "x86-64-v3", or "sm_80" or "sm_90" for a GPU. By
  /// default the best that this machine runs.
  std::optional<std::string> target;
  /// Lets a device round the operands of float32 matmuls. The CPU never does.
  bool allow_tf32 = false;
  /// Whether leaving the outermost scope downloads the variables.
  bool weights_to_host_on_exit = true;
  /// The seconds that a replica waits for another before the run fails. By default
  /// ABELE_COLLECTIVE_TIMEOUT, or 600.
  std::optional<double> collective_timeout;
  /// With false, the Session starts detached. Given a `target`, it then needs no device to compile.
  bool attach = true;
  /// A folder whose files back remote memory, so that it may exceed RAM. By default, the Ir's.
  std::optional<std::filesystem::path> remote_dir;
};

/// Ends a run early. It is consulted before the run and between the trips of loops. A stopped run
/// throws RuntimeError; if it had begun, the variables that it writes are unspecified.
struct StopCondition {
  std::stop_token token;
  /// Called on the running thread, some tens of milliseconds apart, and so never in a short run.
  /// True stops the run. It must not use the Session.
  std::function<bool()> poll;

  StopCondition() = default;
  StopCondition(std::stop_token token) : token(std::move(token)) {}
};

struct SaveOptions {
  /// If the arrays hold more, they go to numbered shards and an index. None is split.
  std::optional<std::int64_t> max_shard_bytes;
  /// Consulted while the download waits for other processes.
  StopCondition stop;
};

struct LoadVariablesOptions {
  /// With false, the file may lack variables, and may have tensors that are none.
  bool strict = true;
};

struct SessionStats {
  /// Kernel launches and library calls in the executable. One in a loop or a subgraph counts once.
  std::int64_t kernels = 0;
  /// Distinct kernels that this Session had to turn into machine code.
  std::int64_t compiled_kernels = 0;
  /// One replica's arena, scratch memory and variables, as held while attached.
  std::int64_t arena_bytes = 0;
  /// One replica's remote buffers.
  std::int64_t remote_bytes = 0;
  /// How often a code unit was loaded. The replicas on one device share what is loaded.
  std::int64_t code_loads = 0;
  /// The most machine code that has been loaded at one time.
  std::int64_t peak_code_bytes = 0;
  std::int64_t uploads = 0;
  std::int64_t downloads = 0;
};

/// A program tied to arrays that were checked once. The arrays must outlive it.
class ABELE_API Step {
 public:
  explicit Step(std::shared_ptr<detail::BoundRun> run) : run_(std::move(run)) {}

  // Moving copies, so that there is no empty state.
  Step(const Step&) = default;
  Step& operator=(const Step&) = default;
  ~Step() = default;

  /// Runs on the present contents of the input arrays. Allocates nothing.
  void run(const StopCondition& stop = {}, Location where = {}) const;

 private:
  std::shared_ptr<detail::BoundRun> run_;
};

class ProfileScope;
class SessionScope;

/// Compiled programs with the state of their variables. Copies refer to the same Session.
///
/// Each variable has a host copy and, while the Session is attached, a device copy, which is the
/// one that runs update. A host array has the shape of its stream, behind an axis of
/// `num_host_transfers` and one of this process's replicas, each of which is absent if it is 1.
///
/// With several processes, all must make the same Sessions, runs and downloads, in the same order.
class ABELE_API SessionBase {
 public:
  // Moving copies, so that there is no empty state.
  SessionBase(const SessionBase&) = default;
  SessionBase& operator=(const SessionBase&) = default;
  ~SessionBase() = default;

  /// Python's `with session:`.
  [[nodiscard]] SessionScope enter(Location where = {}) const;
  bool is_attached() const;

  void weights_from_host(Location where = {}) const;
  /// `stop` is consulted while it waits for other processes.
  void weights_to_host(const StopCondition& stop = {}, Location where = {}) const;

  /// Exports the programs with the present values of the variables, for `abele::load`. Whatever
  /// happens, `path` then leads to the older export or to the new one.
  void save(const std::filesystem::path& path, const SaveOptions& options = {},
            Location where = {}) const;
  /// Writes the variables alone, under their names, as `save_tensors` does.
  void save_variables(const std::filesystem::path& path, const SaveOptions& options = {},
                      Location where = {}) const;
  /// Sets the variables from a safetensors file or an export. On an error nothing is written.
  void load_variables(const std::filesystem::path& path, const LoadVariablesOptions& options = {},
                      Location where = {}) const;

  SessionStats stats() const;
  /// Times the runs of this context, on any thread, until the scope ends.
  [[nodiscard]] ProfileScope profile(const ProfileOptions& options = {}, Location where = {}) const;
  /// Lists the kernels in order, with what each fused and why fusion stopped there.
  std::string explain(Location where = {}) const;

 protected:
  explicit SessionBase(std::shared_ptr<detail::SessionContext> context)
      : context_(std::move(context)) {}

  const std::shared_ptr<detail::SessionContext>& context() const { return context_; }

 private:
  friend class ProfileScope;
  friend class SessionScope;

  std::shared_ptr<detail::SessionContext> context_;
};

/// Attaches and uploads, if the Session is detached. The outermost scope ends by downloading,
/// unless an exception is leaving it, and then detaches.
class ABELE_API SessionScope {
 public:
  explicit SessionScope(const SessionBase& session, Location where = {});
  SessionScope(const SessionScope&) = delete;
  SessionScope& operator=(const SessionScope&) = delete;
  ~SessionScope() noexcept(false);

  /// Ends the scope now. `failed` says that an error is the reason, so nothing is downloaded.
  void exit(bool failed = false, const StopCondition& stop = {});

 private:
  /// Null once it has ended.
  std::shared_ptr<detail::SessionContext> context_;
  int exceptions_at_entry_;
};

/// Records a profile. It ends by printing the table and saving the trace, as its options ask,
/// unless an exception is leaving it.
class ABELE_API ProfileScope {
 public:
  explicit ProfileScope(const SessionBase& session, const ProfileOptions& options = {},
                        Location where = {});
  ProfileScope(const ProfileScope&) = delete;
  ProfileScope& operator=(const ProfileScope&) = delete;
  ~ProfileScope() noexcept(false);

  /// All that has been recorded so far.
  Profile result() const;
  /// Ends the scope now. `failed` says that an error is the reason, so nothing is printed or saved.
  void exit(bool failed = false);

 private:
  /// Null once it has ended.
  std::shared_ptr<detail::SessionContext> context_;
  ProfileOptions options_;
  int exceptions_at_entry_;
  Profile result_;
};

}  // namespace abele
