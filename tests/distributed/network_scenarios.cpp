// What two ranks do with the MPI plug-in. A process can join only one job, so test_network.py picks
// the scenarios of each job by --gtest_filter, and judges how it ends.

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mpi.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "abele/error.h"
#include "abele/replication.h"
#include "runtime/replicas/job.h"

namespace abele::runtime {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::chrono::minutes kPatience{2};
constexpr int kLastTag = (Replication::kMaxLocal * Replication::kMaxLocal) - 1;

int rank() { return static_cast<int>(Replication::from_launcher().process()); }
int peer() { return 1 - rank(); }
Network& network() { return join_job(Replication::from_launcher(), kPatience); }

auto throws(const char* text) { return ThrowsMessage<std::exception>(HasSubstr(text)); }

void finish(Messages& messages) {
  while (messages.pending()) std::this_thread::yield();
}

std::vector<int> exchange(Messages& messages, int tag, const std::vector<int>& mine) {
  std::vector<int> theirs(mine.size());
  messages.send({peer(), tag}, std::as_bytes(std::span(mine)));
  messages.receive({peer(), tag}, std::as_writable_bytes(std::span(theirs)));
  finish(messages);
  return theirs;
}

void greet() {
  EXPECT_EQ(exchange(*network().create_messages(), kLastTag, {rank()}), std::vector{peer()});
}

TEST(Healthy, ThreadsJoinAndExchangeAtOnce) {
  std::array<std::jthread, 8> threads;
  for (int tag = 0; std::jthread& thread : threads) {
    thread = std::jthread([tag = tag++] {
      const auto messages = network().create_messages();
      for (int round = 0; round < 40; ++round) {
        // From empty to well beyond what MPI sends eagerly.
        const auto from = [&](int sender) {
          return std::vector(round * round * 50, (1000 * round) + (10 * tag) + sender);
        };
        ASSERT_EQ(exchange(*messages, tag, from(rank())), from(peer()));
      }
    });
  }
}

TEST(Healthy, KeepsOrderAndNamesReceivesFirst) {
  const auto messages = network().create_messages();
  const std::vector<std::byte> large(1 << 20, std::byte{1});
  const std::array small{std::byte{2}};
  std::vector<std::byte> first(large.size());
  std::array<std::byte, 1> second{};
  if (rank() == 0) {
    messages->send({1, 5}, large);
    messages->send({1, 5}, small);
    messages->receive({1, 6}, second);
    const std::optional unfinished = messages->pending();
    ASSERT_TRUE(unfinished);
    EXPECT_EQ(unfinished->process, 1);
    EXPECT_EQ(unfinished->tag, 6);
    greet();
  } else {
    greet();
    messages->receive({0, 5}, first);
    messages->receive({0, 5}, second);
    messages->send({0, 6}, small);
  }
  finish(*messages);
  EXPECT_EQ(second, small);
  EXPECT_EQ(first == large, rank() == 1);
}

// The message is one small piece of memory mapped many times, between a first and a last of its
// own.
TEST(Healthy, CarriesMoreThanAnIntCanCount) {
  constexpr std::size_t kPiece = std::size_t{1} << 22;
  constexpr std::size_t kBytes = (std::size_t{1} << 31) + 3;
  constexpr int kAccess = PROT_READ | PROT_WRITE;
  void* memory = mmap(nullptr, kBytes, kAccess, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  const std::span bytes(static_cast<std::byte*>(memory), kBytes);
  const int piece = memfd_create("piece", 0);
  ASSERT_EQ(ftruncate(piece, kPiece), 0);
  for (std::size_t at = kPiece; at + kPiece < kBytes; at += kPiece) {
    ASSERT_NE(mmap(&bytes[at], kPiece, kAccess, MAP_SHARED | MAP_FIXED, piece, 0), MAP_FAILED);
  }

  const std::array marked{std::size_t{0}, kBytes / 2, kBytes - 1};
  const auto messages = network().create_messages();
  if (rank() == 0) {
    for (int mark = 1; const std::size_t at : marked) bytes[at] = static_cast<std::byte>(mark++);
    messages->send({1, 0}, bytes);
  } else {
    messages->receive({0, 0}, bytes);
  }
  finish(*messages);
  for (int mark = 1; const std::size_t at : marked) EXPECT_EQ(static_cast<int>(bytes[at]), mark++);
  munmap(memory, kBytes);
  close(piece);
}

TEST(Healthy, ForkedChildNeitherUsesNorFinalisesMpi) {
  greet();
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    EXPECT_THAT(network, throws("forked child"));
    std::exit(HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  greet();
}

TEST(Healthy, RefusesAnotherPlaceInTheJob) {
  EXPECT_THAT([] { join_job({4, 1, 3}, kPatience); },
              ThrowsMessage<RuntimeError>(HasSubstr("is for rank 3 of 4")));
  EXPECT_EQ(processes_on_this_host(), 2);
  greet();
}

void initialise_mpi(int level) {
  int provided = 0;
  ASSERT_EQ(MPI_Init_thread(nullptr, nullptr, level, &provided), MPI_SUCCESS);
}

TEST(Application, OwnsMpi) {
  // Handlers run last to first, so this one finds out if the plug-in's has finalised MPI.
  std::atexit([] {
    MPI_Finalize();
    if (!testing::Value(network, throws("finalised"))) std::_Exit(1);
  });
  initialise_mpi(MPI_THREAD_MULTIPLE);
  const int mine = 10 + rank();
  int theirs = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&theirs, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  greet();
  MPI_Send(&mine, 1, MPI_INT, peer(), 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(theirs, 10 + peer());
}

// In these, rank 1 catches its error and means to exit with 0, while rank 0 waits to be ended.
class Abandoned : public testing::Test {
 protected:
  static void receive_four_bytes_of(std::size_t sent, const char* error) {
    const auto messages = network().create_messages();
    std::array<std::byte, 8> bytes{};
    if (rank() == 0) {
      messages->send({1, 0}, std::span(bytes).first(sent));
      finish(*messages);
    } else {
      messages->receive({0, 0}, std::span(bytes).first(4));
      EXPECT_THAT([&] { finish(*messages); }, throws(error));
    }
  }

  static void send_to(Address to, const char* error) {
    const auto messages = network().create_messages();
    if (rank() == 1) EXPECT_THAT([&] { messages->send(to, {}); }, throws(error));
  }

  void TearDown() override {
    if (rank() == 0) pause();
    EXPECT_THAT(network, throws("out of step"));
  }
};

TEST_F(Abandoned, ByShortMessage) { receive_four_bytes_of(3, "rank 0 sent 3 bytes where 4"); }
TEST_F(Abandoned, ByLongMessage) { receive_four_bytes_of(5, "rank 0 failed: MPI_ERR_TRUNCATE"); }
TEST_F(Abandoned, ByWrongRank) { send_to({2, 0}, "MPI_ERR_RANK"); }
TEST_F(Abandoned, ByWrongTag) { send_to({0, -1}, "has no tag -1"); }

TEST_F(Abandoned, ByUnfinishedMessages) {
  Network& joined = network();
  if (rank() == 0) return;
  joined.create_messages()->receive({0, 0}, {});
  EXPECT_TRUE(joined.is_abandoned());
}

TEST_F(Abandoned, BeforeTheApplicationFinalises) {
  initialise_mpi(MPI_THREAD_SERIALIZED);
  Network& joined = network();
  if (rank() == 0) return;
  joined.abandon();
  // This runs before the plug-in's own handler, and would wait for rank 0.
  std::atexit([] { MPI_Finalize(); });
}

TEST_F(Abandoned, ByMpiWithoutThreads) {
  initialise_mpi(MPI_THREAD_SINGLE);
  EXPECT_THAT(network, throws("MPI_THREAD_SERIALIZED"));
}

}  // namespace
}  // namespace abele::runtime

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
