#include "runtime/replicas/mpi/messages.h"

#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <vector>

#include <mpi.h>

#include "runtime/fail.h"
#include "runtime/replicas/mpi/check.h"

namespace abele::runtime::mpi {
namespace {

// MPI counts in int. The parts of a longer message share its tag, and so keep their order.
constexpr std::size_t kLargestPart = std::size_t{1} << 30;

struct Part {
  Address address;
  int bytes;
  MPI_Request request = MPI_REQUEST_NULL;
};

// The parts that go one way, oldest first.
class Parts {
 public:
  Part& add(Address address, std::size_t bytes) {
    return parts_.emplace_back(Part{address, static_cast<int>(bytes)});
  }

  /// Drops the oldest parts for as long as they are done, and gives the first that is not. Testing
  /// one request moves all of them along.
  template <typename OnDone>
  std::optional<Address> first_unfinished(const OnDone& on_done) {
    for (; finished_ < parts_.size(); ++finished_) {
      Part& part = parts_[finished_];
      int done = 0;
      MPI_Status status{};
      if (const int code = MPI_Test(&part.request, &done, &status); code != MPI_SUCCESS) {
        check(code, join("a message shared with rank ", part.address.process));
      }
      if (done == 0) return part.address;
      on_done(part, status);
    }
    parts_.clear();
    finished_ = 0;
    return std::nullopt;
  }

  bool empty() const { return parts_.empty(); }

 private:
  std::vector<Part> parts_;
  std::size_t finished_ = 0;
};

// MPI itself objects only to a message that is too long.
void check_length(const Part& part, const MPI_Status& status) {
  int bytes = 0;
  check(MPI_Get_count(&status, MPI_BYTE, &bytes), "MPI_Get_count");
  if (bytes != part.bytes) {
    fail<std::runtime_error>("rank ", part.address.process, " sent ", bytes, " bytes where ",
                             part.bytes, " were expected");
  }
}

class PointToPoint final : public Messages {
 public:
  explicit PointToPoint(Connection& connection) : connection_(connection) {}

  ~PointToPoint() override {
    if (!sends_.empty() || !receives_.empty()) connection_.abandon();
  }

  void send(Address to, std::span<const std::byte> bytes) override {
    start(MPI_Isend, "MPI_Isend", sends_, to, bytes);
  }

  void receive(Address from, std::span<std::byte> bytes) override {
    start(MPI_Irecv, "MPI_Irecv", receives_, from, bytes);
  }

  std::optional<Address> pending() override {
    return connection_.use([&](MPI_Comm) {
      const std::optional receive = receives_.first_unfinished(check_length);
      return receive ? receive : sends_.first_unfinished([](const Part&, const MPI_Status&) {});
    });
  }

 private:
  template <typename Byte>
  void start(auto function, std::string_view call, Parts& parts, Address address,
             std::span<Byte> bytes) {
    connection_.use([&](MPI_Comm communicator) {
      // MPI would take some negative numbers for wildcards.
      if (address.process < 0 || address.tag < 0 || address.tag > connection_.largest_tag()) {
        fail<std::runtime_error>("MPI, whose tags end at ", connection_.largest_tag(),
                                 ", has no tag ", address.tag, " for rank ", address.process);
      }
      // An empty message is one part too.
      do {
        Part& part = parts.add(address, std::min(bytes.size(), kLargestPart));
        check(function(bytes.data(), part.bytes, MPI_BYTE, address.process, address.tag,
                       communicator, &part.request),
              call);
        bytes = bytes.subspan(part.bytes);
      } while (!bytes.empty());
    });
  }

  Connection& connection_;
  Parts sends_;
  Parts receives_;
};

}  // namespace

std::unique_ptr<Messages> create_messages(Connection& connection) {
  return std::make_unique<PointToPoint>(connection);
}

}  // namespace abele::runtime::mpi
