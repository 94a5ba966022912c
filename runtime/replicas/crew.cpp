#include "runtime/replicas/crew.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "runtime/fail.h"
#include "runtime/fork.h"

namespace abele::runtime {
namespace {

/// Why a replica's run ended early or badly. Of several, the least is the one to report.
struct Failure {
  enum class Kind : std::uint8_t {
    cause,
    /// The step was finished all the same.
    stray_index,
    /// Another's failure stopped it.
    consequence,
    none,
  };

  Kind kind = Kind::none;
  std::exception_ptr exception;
};

}  // namespace

class Crew::Threads {
 public:
  explicit Threads(const World& world)
      : world_(world), assembly_(world), failures_(world.replication.local) {
    for (std::int64_t i = 0; i < world.replication.local; ++i) {
      communicators_.emplace_back(assembly_, world.replication.offset + i);
    }
  }

  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;

  ~Threads() {
    announce(nullptr);
    for (std::thread& thread : threads_) thread.join();
  }

  bool has_others() const { return communicators_.size() > 1; }

  void start() {
    for (std::size_t position = 1; position < communicators_.size(); ++position) {
      try {
        threads_.emplace_back([this, position] { serve(position); });
      } catch (const std::system_error& error) {
        fail<RuntimeError>("cannot start a thread for ",
                           world_.name(communicators_[position].replica()), ": ", error.what());
      }
    }
  }

  void run(Work work, StopCheck& stop) {
    if (world_.replication.total == 1) return work({0, communicators_.front(), stop});
    const auto turn = world_.take_turn();
    assembly_.reset();
    busy_ = threads_.size();
    announce(&work);
    perform(0, work, stop);
    await_others(stop);

    const Failure first = *std::ranges::min_element(failures_, {}, &Failure::kind);
    std::ranges::fill(failures_, Failure());
    if (first.exception) std::rethrow_exception(first.exception);
  }

 private:
  /// Null work ends the threads.
  void announce(const Work* work) {
    const std::scoped_lock lock(mutex_);
    work_ = work;
    ++round_;
    announced_.notify_all();
  }

  void serve(std::size_t position) {
    // Only the caller's thread may poll. It passes a request to stop on by interrupting.
    const std::stop_token no_token;
    const std::function<bool()> no_poll;
    for (std::uint64_t served = 0;; ++served) {
      const auto is_announced = [&] { return round_ != served; };
      world_.spin_until(is_announced);
      if (!is_announced()) {
        std::unique_lock lock(mutex_);
        announced_.wait(lock, is_announced);
      }
      if (work_ == nullptr) return;
      StopCheck stop(no_token, no_poll);
      perform(position, *work_, stop);
      const std::scoped_lock lock(mutex_);
      if (--busy_ == 0) finished_.notify_one();
    }
  }

  void await_others(StopCheck& stop) {
    const auto are_done = [&] { return busy_ == 0; };
    world_.spin_until(are_done);
    while (!are_done()) {
      if (!assembly_.interrupted()) attempt(0, [&] { stop(); });
      std::unique_lock lock(mutex_);
      finished_.wait_for(lock, kWakeInterval, are_done);
    }
  }

  void perform(std::size_t position, Work work, StopCheck& stop) {
    stop.watch(assembly_.interrupted());
    attempt(position, [&] { work({position, communicators_[position], stop}); });
    assembly_.finish(communicators_[position].replica());
  }

  void attempt(std::size_t position, absl::FunctionRef<void()> action) {
    Failure failure{Failure::Kind::cause};
    try {
      return action();
    } catch (const Interrupted&) {
      failure = {Failure::Kind::consequence, std::current_exception()};
    } catch (const MeetingError&) {
      failure.exception = std::current_exception();
    } catch (Error& error) {
      if (dynamic_cast<IndexError*>(&error) != nullptr ||
          dynamic_cast<ScaleError*>(&error) != nullptr) {
        failure.kind = Failure::Kind::stray_index;
      }
      // Only the message is replaced, so the exception keeps its class.
      error = Error(join(world_.name(communicators_[position].replica()), ": ", error.what()));
      failure.exception = std::current_exception();
    } catch (...) {
      failure.exception = std::current_exception();
    }
    if (failure.kind == Failure::Kind::cause) assembly_.interrupt();
    if (failure.kind < failures_[position].kind) failures_[position] = std::move(failure);
  }

  const World& world_;
  Assembly assembly_;
  std::deque<Communicator> communicators_;
  std::vector<Failure> failures_;

  std::mutex mutex_;
  std::condition_variable announced_;
  std::condition_variable finished_;
  const Work* work_ = nullptr;
  std::atomic<std::uint64_t> round_ = 0;
  std::atomic<std::size_t> busy_ = 0;
  std::vector<std::thread> threads_;
};

Crew::Crew(const World& world)
    : fork_generation_(fork_generation()), threads_(std::make_unique<Threads>(world)) {
  threads_->start();
}

Crew::~Crew() {
  // In the child of a fork the threads are gone, and waiting for them would never end.
  if (fork_generation_ != fork_generation() && threads_->has_others()) {
    std::ignore = threads_.release();
  }
}

void Crew::run(Work work, StopCheck& stop) {
  if (fork_generation_ != fork_generation() && threads_->has_others()) {
    fail<RuntimeError>(
        "run: this process was forked while the Session was attached, and its replicas' threads do "
        "not survive a fork. Spawn the process instead, or make the Session after the fork");
  }
  threads_->run(work, stop);
}

}  // namespace abele::runtime
