#include "runtime/session/gate.h"

#include "runtime/fail.h"

namespace abele::detail {

Gate::Visit::Visit(Gate& gate) : gate_(gate) {
  // A stop poll runs the user's code, such as a signal handler, in the middle of a run.
  for (const Visit* visit = outer_; visit != nullptr; visit = visit->outer_) {
    if (&visit->gate_ == &gate) fail<RuntimeError>("a Session cannot be used from inside its run");
  }
  // Visitors are read first. Those of this generation renew it before they count themselves.
  const bool visited = gate.visitors_ != 0;
  if (const std::uint64_t generation = runtime::fork_generation(); gate.generation_ != generation) {
    if (visited) {
      fail<RuntimeError>("this process was forked while another thread was using the Session");
    }
    gate.generation_ = generation;
  }
  ++gate.visitors_;
  innermost_ = this;
}

Gate::Visit::~Visit() {
  innermost_ = outer_;
  --gate_.visitors_;
}

template <typename Lock>
Lock Gate::admit() {
  const std::scoped_lock first_in_line(turnstile_);
  return Lock(state_);
}

Gate::Reader::Reader(Gate& gate, std::mutex& queue)
    : visit_(gate), turn_(queue), lock_(gate.admit<decltype(lock_)>()) {}

Gate::Writer::Writer(Gate& gate) : visit_(gate), lock_(gate.admit<decltype(lock_)>()) {}

}  // namespace abele::detail
