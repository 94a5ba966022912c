#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

// All that the collectives ask of the link between processes. The MPI plug-in provides it.
namespace abele::runtime {

/// The other end of a message. Messages with the same ends and tag arrive in the order of sending.
struct Address {
  int process;
  /// Below the square of `Replication::kMaxLocal`.
  int tag;

  bool operator==(const Address&) const = default;
};

/// The messages that one thread has under way. No call blocks, and once it has had as many messages
/// before, none allocates. A failure is thrown as some std::exception.
class Messages {
 public:
  virtual ~Messages() = default;

  /// Both ends give the same number of bytes, which stay in use until none is `pending`.
  virtual void send(Address to, std::span<const std::byte> bytes) = 0;
  virtual void receive(Address from, std::span<std::byte> bytes) = 0;
  /// Moves the messages along, and names one that is not yet done. Receives are named first.
  virtual std::optional<Address> pending() = 0;
};

class Network {
 public:
  virtual ~Network() = default;

  /// Any thread may ask for these, and threads may use theirs at the same time.
  virtual std::unique_ptr<Messages> create_messages() = 0;

  /// Whether a process has ended well, after the last of its messages.
  virtual bool has_left(int process) = 0;

  /// Says that this process is out of step with the others for good. The network is not used again,
  /// so unfinished messages never touch their memory, and the job will end with a failure.
  virtual void abandon() = 0;
  virtual bool is_abandoned() const = 0;

  /// See `World::take_turn`.
  std::mutex turns;
};

}  // namespace abele::runtime
