#include "runtime/replicas/exchange.h"

#include <algorithm>
#include <cstring>
#include <exception>
#include <optional>
#include <ranges>
#include <string>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "runtime/fail.h"

namespace abele::runtime {
namespace {

using Clock = std::chrono::steady_clock;

// Messages move only while they are polled. A greeting waits for another process's work, which may
// be long, but data comes from those who are ready, and would crawl between sleeps.
constexpr std::chrono::milliseconds kPollGreetingsFor(2);
constexpr std::chrono::seconds kPollDataFor(2);

/// A tag for each pair of replicas keeps their messages apart, and in order.
Address address_of(const Replication& here, std::int64_t other, std::int64_t sender,
                   std::int64_t receiver) {
  return {static_cast<int>(other / here.local),
          static_cast<int>(sender % here.local * here.local + receiver % here.local)};
}

}  // namespace

Exchange::Exchange(Assembly& assembly, std::int64_t replica)
    : assembly_(assembly),
      replica_(replica),
      messages_(world().network != nullptr ? world().network->create_messages() : nullptr) {}

void Exchange::attend(const Attendance& own, StopCheck& stop, absl::FunctionRef<void()> work) {
  own_ = &own;
  stop_ = &stop;
  staged_ = 0;
  absl::Cleanup give_up = [&] { assembly_.withdraw(replica_); };
  try {
    if (own.local_members().size() < own.members.size()) {
      assembly_.meet(own, Assembly::Stage::greeting, stop);
      if (own.local_members().front() == replica_) greet();
    }
    assembly_.meet(own, Assembly::Stage::exchanging, stop);
    work();
    wait();
    assembly_.meet(own, Assembly::Stage::outside, stop);
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    // A network that another replica has abandoned fails too.
    if (assembly_.interrupted()) throw Interrupted();
    fail<MeetingError>(world().name(replica_), ": ", error.what(), ", in ", own.describe());
  }
  std::move(give_up).Cancel();
}

void Exchange::greet() {
  // The last is this replica's.
  greetings_.resize(std::max(greetings_.size(), own_->members.size() + 1));
  Greeting& mine = greetings_.back() = {.fingerprint = own_->topic.fingerprint + world().program};
  const bool has_line = !own_->location.empty();
  std::size_t length = 0;
  for (const std::string_view piece :
       {std::string_view(own_->topic.description), std::string_view(has_line ? " (" : ""),
        own_->location, std::string_view(has_line ? ")" : "")}) {
    length += piece.copy(&mine.description[length], mine.description.size() - 1 - length);
  }

  const auto speaks_for_another_process = [&](std::int64_t member) {
    const std::int64_t local = world().replication.local;
    return !is_local(member) &&
           (member == 0 || own_->members[member - 1] / local != own_->members[member] / local);
  };
  auto speakers = std::views::iota(0L, size()) | std::views::filter(speaks_for_another_process);
  for (const std::int64_t member : speakers) {
    receive(member, std::as_writable_bytes(std::span(&greetings_[member], 1)));
    offer(member, std::as_bytes(std::span(&mine, 1)));
  }
  wait(kPollGreetingsFor, [&](Address late) {
    // A greeting is sent whole, so one from before the farewell would have come by now.
    if (world().network->has_left(late.process) && messages_->pending() == late) {
      own_->fail_after_end_of(join("rank ", late.process), "its program");
    }
  });
  for (const std::int64_t member : speakers) {
    Greeting& theirs = greetings_[member];
    if (theirs.fingerprint == mine.fingerprint) continue;
    theirs.description.back() = '\0';
    own_->fail_to_agree(own_->members[member], theirs.description.data());
  }
}

bool Exchange::is_local(std::int64_t member) const {
  return world().replication.is_local(own_->members[member]);
}

std::byte* Exchange::address(std::int64_t member, const Part& part) const {
  return assembly_.attendance_of(own_->members[member]).buffers[part.buffer] + part.offset;
}

void Exchange::offer(std::int64_t member, std::span<const std::byte> bytes) {
  if (is_local(member) || bytes.empty()) return;
  const std::int64_t other = own_->members[member];
  messages_->send(address_of(world().replication, other, replica_, other), bytes);
}

void Exchange::offer(std::int64_t member, const Part& part) {
  offer(member, std::span(own_->buffers[part.buffer] + part.offset, part.bytes));
}

const std::byte* Exchange::fetch(std::int64_t member, const Part& part) {
  if (is_local(member)) return address(member, part);
  if (staged_ == staging_.size()) staging_.emplace_back();
  std::vector<std::byte>& landing = staging_[staged_++];
  landing.resize(std::max<std::size_t>(landing.size(), part.bytes));
  receive(member, std::span(landing).first(part.bytes));
  return landing.data();
}

void Exchange::fetch(std::int64_t member, const Part& part, std::byte* destination) {
  if (!is_local(member)) {
    receive(member, std::span(destination, part.bytes));
  } else if (part.bytes != 0) {
    std::memcpy(destination, address(member, part), part.bytes);
  }
}

void Exchange::receive(std::int64_t member, std::span<std::byte> destination) {
  if (destination.empty()) return;
  const std::int64_t other = own_->members[member];
  messages_->receive(address_of(world().replication, other, other, replica_), destination);
}

void Exchange::wait() {
  wait(kPollDataFor, [](Address) {});
}

void Exchange::wait(Clock::duration before_sleeping, absl::FunctionRef<void(Address)> on_delay) {
  if (!messages_) return;
  const Clock::time_point start = Clock::now();
  while (const std::optional<Address> late = messages_->pending()) {
    (*stop_)();
    const Clock::duration waited = Clock::now() - start;
    if (waited > world().timeout) own_->fail_to_wait(join("rank ", late->process));
    if (waited < before_sleeping) {
      std::this_thread::yield();
    } else {
      on_delay(*late);
      // Oversleeping then costs a small share of the time that was lost anyway.
      std::this_thread::sleep_for(std::min<Clock::duration>(waited / 64, kWakeInterval));
    }
  }
}

}  // namespace abele::runtime
