#pragma once

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <stdexcept>
#include <tuple>
#include <vector>

#include "runtime/replicas/network.h"

// A network between threads that play processes.
namespace abele::test {

/// Messages that were sent and not yet received. As with MPI, the data stays with the sender until
/// then, so a send that is not waited for shows.
struct Mailboxes {
  struct Letter {
    std::span<const std::byte> bytes;
    bool is_delivered = false;
  };

  std::mutex mutex;
  /// By sender, receiver and tag.
  std::map<std::tuple<int, int, int>, std::deque<std::shared_ptr<Letter>>> letters;
  std::map<int, bool> abandoned;
};

class MailboxMessages final : public runtime::Messages {
 public:
  MailboxMessages(Mailboxes& boxes, int process) : boxes_(boxes), process_(process) {}

  void send(runtime::Address to, std::span<const std::byte> bytes) override {
    const std::scoped_lock lock(boxes_.mutex);
    const auto letter = std::make_shared<Mailboxes::Letter>(bytes);
    boxes_.letters[{process_, to.process, to.tag}].push_back(letter);
    sent_.emplace_back(to, letter);
  }

  void receive(runtime::Address from, std::span<std::byte> bytes) override {
    expected_.emplace_back(from, bytes);
  }

  std::optional<runtime::Address> pending() override {
    const std::scoped_lock lock(boxes_.mutex);
    if (boxes_.abandoned[process_]) throw std::runtime_error("the network is abandoned");
    std::erase_if(expected_, [&](const auto& entry) { return deliver(entry.first, entry.second); });
    std::erase_if(sent_, [](const auto& entry) { return entry.second->is_delivered; });
    if (!expected_.empty()) return expected_.front().first;
    if (!sent_.empty()) return sent_.front().first;
    return std::nullopt;
  }

 private:
  bool deliver(runtime::Address from, std::span<std::byte> room) {
    auto& queue = boxes_.letters[{from.process, process_, from.tag}];
    if (queue.empty() || boxes_.abandoned[from.process]) return false;
    if (queue.front()->bytes.size() != room.size()) throw std::runtime_error("the sizes differ");
    std::ranges::copy(queue.front()->bytes, room.begin());
    queue.front()->is_delivered = true;
    queue.pop_front();
    return true;
  }

  Mailboxes& boxes_;
  int process_;
  std::vector<std::pair<runtime::Address, std::shared_ptr<Mailboxes::Letter>>> sent_;
  std::vector<std::pair<runtime::Address, std::span<std::byte>>> expected_;
};

class MailboxNetwork final : public runtime::Network {
 public:
  MailboxNetwork(Mailboxes& boxes, int process) : boxes_(boxes), process_(process) {}

  std::unique_ptr<runtime::Messages> create_messages() override {
    return std::make_unique<MailboxMessages>(boxes_, process_);
  }

  bool has_left(int /*process*/) override { return false; }

  void abandon() override {
    const std::scoped_lock lock(boxes_.mutex);
    boxes_.abandoned[process_] = true;
  }

  bool is_abandoned() const override {
    const std::scoped_lock lock(boxes_.mutex);
    return boxes_.abandoned[process_];
  }

 private:
  Mailboxes& boxes_;
  int process_;
};

}  // namespace abele::test
