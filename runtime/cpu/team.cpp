#include "runtime/cpu/team.h"

#include <algorithm>
#include <atomic>
#include <limits>

#include "runtime/fail.h"
#include "runtime/fork.h"

// libgomp's stable interface. Clang's -fopenmp would bring in libomp, a second pool of threads
// that spins against oneDNN's, and its -fopenmp=libgomp silently runs serially.
extern "C" {
void GOMP_parallel(void (*function)(void*), void* data, unsigned threads, unsigned flags);
int omp_get_dynamic();
int omp_get_max_threads();
int omp_get_num_threads();
int omp_get_thread_limit();
int omp_get_thread_num();
int omp_in_parallel();
void omp_set_dynamic(int dynamic);
void omp_set_num_threads(int threads);
}

namespace abele::runtime::cpu {
namespace {

constexpr std::uint64_t kNever = std::numeric_limits<std::uint64_t>::max();

/// The fork generation in which helpers were first started.
std::atomic<std::uint64_t> threads_started_in = kNever;

template <typename Region>
void run_on_team(int threads, Region region) {
  if (threads_started_in.load(std::memory_order_relaxed) == kNever) {
    threads_started_in = fork_generation();
  }
  GOMP_parallel([](void* data) { (*static_cast<Region*>(data))(); }, &region, threads, 0);
}

}  // namespace

Team::Team(int threads) : size_(std::min(threads, omp_get_thread_limit())) {}

void Team::require_usable() const {
  if (size_ > 1 && threads_started_in.load(std::memory_order_relaxed) < fork_generation()) {
    fail<RuntimeError>(
        "run: this process was forked after its parent had run a program on several threads, and "
        "OpenMP's threads do not survive a fork. Spawn the process instead, fork before the first "
        "run, or use a Session with threads=1");
  }
}

void Team::spread(std::int64_t tasks, int max_threads, Body body) const {
  // Always the whole team: libgomp ends the surplus threads when a team shrinks, and would have to
  // start them again for the next kernel.
  run_on_team(size_, [&] {
    const int threads = std::min(max_threads, omp_get_num_threads());
    const int thread = omp_get_thread_num();
    const auto start = [&](std::int64_t i) {
      return i * (tasks / threads) + std::min(i, tasks % threads);
    };
    if (thread < threads) body(thread, start(thread), start(thread + 1));
  });
}

int Team::granted() const {
  // Inside the application's own parallel region, oneDNN runs serially whatever OpenMP would allow.
  if (size_ == 1 || omp_in_parallel() != 0) return 1;
  const LibraryThreads whole_team(size_);
  int granted = 1;
  run_on_team(size_, [&] {
    if (omp_get_thread_num() == 0) granted = omp_get_num_threads();
  });
  return granted;
}

LibraryThreads::LibraryThreads(int threads)
    : previous_threads_(omp_get_max_threads()), previous_dynamic_(omp_get_dynamic()) {
  omp_set_num_threads(threads);
  omp_set_dynamic(0);
}

LibraryThreads::~LibraryThreads() {
  omp_set_num_threads(previous_threads_);
  omp_set_dynamic(previous_dynamic_);
}

}  // namespace abele::runtime::cpu
