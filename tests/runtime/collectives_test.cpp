// The collectives and the replicas' threads, without the compiler. This program is built with
// ThreadSanitizer, which fails it on any race.

#include <chrono>
#include <functional>
#include <future>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

#include "runtime/replicas/crew.h"
#include "tests/runtime/mailboxes.h"

namespace abele::test {
namespace {

using runtime::Collective;
using runtime::Grouping;
using runtime::Replica;
using Kind = Collective::Kind;
using Numbers = std::vector<std::int32_t>;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

struct Job {
  std::int64_t replicas;
  std::int64_t processes = 1;
  double timeout = 60;
  bool may_spin = false;
};

/// Does `work` on every replica, `runs` times. Gives each process's last error, or "".
std::vector<std::string> run(const Job& job, const std::function<void(const Replica&)>& work,
                             int runs = 1, const std::stop_token& token = {}) {
  Mailboxes boxes;
  const auto process = [&](int rank) {
    MailboxNetwork network(boxes, rank);
    const std::int64_t local = job.replicas / job.processes;
    const runtime::World world{{job.replicas, local, rank * local},
                               job.processes > 1 ? &network : nullptr,
                               std::chrono::duration<double>(job.timeout),
                               job.may_spin};
    runtime::Crew crew(world);
    std::string message;
    for (int i = 0; i < runs; ++i) {
      const std::function<bool()> poll;
      runtime::StopCheck stop(token, poll);
      try {
        crew.run(work, stop);
        message.clear();
      } catch (const Error& error) {
        message = error.what();
      }
    }
    return message;
  };
  std::vector<std::future<std::string>> futures(job.processes);
  for (int rank = 0; auto& future : futures)
    future = std::async(std::launch::async, process, rank++);
  std::vector<std::string> messages(job.processes);
  std::ranges::transform(futures, messages.begin(), [](auto& future) { return future.get(); });
  return messages;
}

Collective collective(Kind kind, const Grouping& grouping, const Shape& shape,
                      DType dtype = int32) {
  return {
      .kind = kind, .grouping = std::make_shared<Grouping>(grouping), .inputs = {{dtype, shape}}};
}

template <typename T>
std::vector<T> attend(const Replica& replica, const Collective& what, std::vector<T> input) {
  std::vector<T> apart(what.result_bytes(0) / sizeof(T), -1);
  std::vector<T>& result = what.kind == Kind::all_reduce ? input : apart;
  const std::array buffers{reinterpret_cast<std::byte*>(input.data()),
                           reinterpret_cast<std::byte*>(result.data())};
  replica.communicator.run(what, what.topic(), buffers, "model.py:7", replica.stop);
  return result;
}

void barrier(const Replica& replica, const Grouping& grouping) {
  const Collective what{.kind = Kind::barrier, .grouping = std::make_shared<Grouping>(grouping)};
  replica.communicator.run(what, what.topic(), {}, "", replica.stop);
}

std::int32_t element(std::int64_t replica, std::int64_t i) {
  return static_cast<std::int32_t>(replica * 100'000 + i);
}

Numbers tabulate(std::int64_t count, const std::function<std::int64_t(std::int64_t)>& compute) {
  Numbers numbers(count);
  for (std::int64_t i = 0; i < count; ++i) numbers[i] = static_cast<std::int32_t>(compute(i));
  return numbers;
}

void check_every_kind(const Replica& replica, const Grouping& grouping, std::int64_t row) {
  const std::int64_t me = replica.communicator.replica();
  const std::span<const std::int64_t> members = grouping.members(grouping.group_of(me));
  const std::int64_t n = grouping.group_size();
  const std::int64_t k = grouping.rank_of(me);
  const Numbers own = tabulate(n * row, [&](auto i) { return element(me, i); });
  const auto sum = [&](std::int64_t i) {
    return element(std::accumulate(members.begin(), members.end(), 0L), n * i);
  };
  const auto of = [&](Kind kind) { return collective(kind, grouping, {n, row}); };

  EXPECT_EQ(attend(replica, of(Kind::all_reduce), own), tabulate(n * row, sum));
  EXPECT_EQ(attend(replica, of(Kind::reduce_scatter), own),
            tabulate(row, [&](auto i) { return sum(k * row + i); }));
  EXPECT_EQ(attend(replica, of(Kind::all_gather), own), tabulate(n * n * row, [&](auto i) {
              return element(members[i / (n * row)], i % (n * row));
            }));
  EXPECT_EQ(attend(replica, of(Kind::all_to_all), own), tabulate(n * row, [&](auto i) {
              return element(members[i / row], k * row + i % row);
            }));

  Collective to_last = of(Kind::permute);
  for (std::int64_t source = 0; source < n; ++source) to_last.routes.push_back({source, n - 1});
  EXPECT_EQ(attend(replica, to_last, own), k == n - 1 ? tabulate(n * row, sum) : Numbers(n * row));
  Collective shift = of(Kind::permute);
  for (std::int64_t source = 0; source < n; ++source) {
    shift.routes.push_back({source, (source + 1) % n});
  }
  EXPECT_EQ(attend(replica, shift, own),
            tabulate(n * row, [&](auto i) { return element(members[(k + n - 1) % n], i); }));
  barrier(replica, grouping);
}

TEST(Collectives, GiveEachMemberItsResultWhereverItRuns) {
  const std::vector<Grouping> groupings = {Grouping::strided(6, 1, 6), Grouping::strided(6, 2, 3),
                                           Grouping::strided(6, 1, 2), Grouping::strided(6, 1, 1),
                                           Grouping({0, 1, 1, 0, 0, 1})};
  for (const std::int64_t processes : {1, 2, 3, 6}) {
    const auto work = [&](const Replica& replica) {
      for (const Grouping& grouping : groupings) {
        for (const std::int64_t row : {0, 1, 37}) check_every_kind(replica, grouping, row);
      }
    };
    EXPECT_THAT(run({6, processes}, work, /*runs=*/2), Each(""));
  }
}

TEST(Collectives, MayReduceMoreThanABlockWhileSpinning) {
  const auto work = [](const Replica& replica) {
    check_every_kind(replica, Grouping::strided(2, 1, 2), 2500);
  };
  EXPECT_THAT(run({.replicas = 2, .may_spin = true}, work, /*runs=*/10), Each(""));
}

TEST(Collectives, AddInTheOrderOfTheMembers) {
  // From the left this is 1. Any pairing, or any other start, gives 0 or 2.
  const std::array terms{1e8F, 1.0F, -1e8F, 1.0F};
  const auto work = [&](const Replica& replica) {
    const Collective what =
        collective(Kind::all_reduce, Grouping::strided(4, 1, 4), {100}, float32);
    EXPECT_THAT(attend(replica, what, std::vector(100, terms.at(replica.communicator.replica()))),
                Each(1.0F));
  };
  for (const std::int64_t processes : {1, 2, 4}) EXPECT_THAT(run({4, processes}, work), Each(""));
}

TEST(Collectives, LetGroupsDiverge) {
  const auto work = [](const Replica& replica) {
    const Grouping pairs = Grouping::strided(4, 2, 2);
    const std::int64_t group = pairs.group_of(replica.communicator.replica());
    for (std::int64_t trip = 0; trip < 1 + 20 * group; ++trip) check_every_kind(replica, pairs, 3);
    check_every_kind(replica, Grouping::strided(4, 1, 4), 3);
  };
  for (const std::int64_t processes : {1, 2}) EXPECT_THAT(run({4, processes}, work), Each(""));
}

const Grouping& all_four() {
  static const Grouping grouping = Grouping::strided(4, 1, 4);
  return grouping;
}

void reduce(const Replica& replica, std::int64_t count = 3) {
  attend(replica, collective(Kind::all_reduce, all_four(), {count}), Numbers(count));
}

/// Replica 3 does `odd`, and the others an all-reduce.
std::function<void(const Replica&)> all_but_one(const std::function<void(const Replica&)>& odd) {
  return [=](const Replica& replica) {
    replica.communicator.replica() == 3 ? odd(replica) : reduce(replica);
  };
}

void stall(const Replica& replica) {
  while (true) {
    replica.stop();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

TEST(Crew, ReportsTheReplicaThatFailedAndRunsAgain) {
  std::atomic<bool> has_failed = false;
  const auto fail_once = [&](const Replica& replica) {
    if (!has_failed.exchange(true)) throw ValueError("no luck");
    reduce(replica);
  };
  EXPECT_THAT(run({4}, all_but_one(fail_once)), ElementsAre("replica 3: no luck"));
  has_failed = false;
  EXPECT_THAT(run({4}, all_but_one(fail_once), /*runs=*/2), ElementsAre(""));
}

TEST(Crew, NamesBothOfTwoDifferentCollectives) {
  const auto work = all_but_one([](const Replica& replica) { reduce(replica, 4); });
  const auto names_both = AllOf(HasSubstr("replica 3"), HasSubstr("all_reduce (sum) of int32[3]"),
                                HasSubstr("all_reduce (sum) of int32[4]"), HasSubstr("model.py:7"));
  EXPECT_THAT(run({4}, work, /*runs=*/20), Each(names_both));
  // A process that gives up may not have been heard, and then the others time out.
  EXPECT_THAT(run({4, 4, 1}, work), testing::Contains(names_both));
}

TEST(Crew, NamesAReplicaThatSkipsACollective) {
  EXPECT_THAT(run({4}, all_but_one([](const Replica&) {})),
              Each(HasSubstr("replica 3 has finished the run")));
}

TEST(Crew, NamesAReplicaThatStalls) {
  EXPECT_THAT(run({4, 1, 0.2}, all_but_one(stall)),
              Each(HasSubstr("0.2 s for replica 3 to join all_reduce")));
  EXPECT_THAT(
      run({4, 2, 0.2}, all_but_one(stall)),
      ElementsAre(HasSubstr("for rank 1 to join"), HasSubstr("for replica 3 (rank 1) to join")));
}

TEST(Crew, RefusesToRunOutOfStep) {
  const auto work = all_but_one([](const Replica&) { throw ValueError("no luck"); });
  EXPECT_THAT(run({4, 2, 0.1}, work, /*runs=*/2), Each(HasSubstr("out of step")));
}

TEST(Crew, StopsEveryReplicaOnRequest) {
  std::stop_source source;
  const auto work = [&](const Replica& replica) {
    if (replica.position == 0) return;
    source.request_stop();
    stall(replica);
  };
  EXPECT_THAT(run({4}, work, 1, source.get_token()), Each(HasSubstr("the run was stopped")));
}

TEST(Crew, FinishesTheStepBeforeItReportsAStrayIndex) {
  std::atomic<int> finished = 0;
  const auto work = [&](const Replica& replica) {
    const std::int64_t me = replica.communicator.replica();
    if (me < 2) throw IndexError("index " + std::to_string(me));
    for (int trip = 0; trip < 50; ++trip) barrier(replica, Grouping::strided(4, 1, 2));
    ++finished;
  };
  EXPECT_THAT(run({4}, work), ElementsAre("replica 0: index 0"));
  EXPECT_EQ(finished, 2);
}

}  // namespace
}  // namespace abele::test
