#include "runtime/fork.h"

#include <pthread.h>

namespace abele::runtime {
namespace {

// Written only while a new child has a single thread.
std::uint64_t generation = 0;

[[gnu::constructor]] void count_forks() {
  pthread_atfork(nullptr, nullptr, [] { ++generation; });
}

}  // namespace

std::uint64_t fork_generation() { return generation; }

}  // namespace abele::runtime
