// What differs from Python: a profile is a scope.

#include <filesystem>
#include <stdexcept>
#include <string>
#include <thread>

#include <unistd.h>

#include "abele/abele.h"
#include "tests/frontend/session/allocations.h"
#include "tests/runtime/expect_error.h"

namespace abele {
namespace {

using testing::HasSubstr;

Session counter(const SessionOptions& options = {}) {
  const Ir ir;
  const auto scope = ir.main_graph().enter();
  const Tensor count = variable(0.0);
  count += 1;
  return Session(ir, options);
}

TEST(Profile, TheScopePrintsAndSavesUnlessAnExceptionLeavesIt) {
  const Session session = counter();
  const std::string trace = testing::TempDir() + "abele-trace-" + std::to_string(getpid());
  const auto run = [&](bool fails) {
    const auto scope = session.profile({.trace = trace});
    session.run();
    if (fails) throw std::logic_error("the user's own");
  };

  testing::internal::CaptureStdout();
  EXPECT_THROW(run(/*fails=*/true), std::logic_error);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
  EXPECT_FALSE(std::filesystem::exists(trace));

  testing::internal::CaptureStdout();
  run(/*fails=*/false);
  EXPECT_THAT(testing::internal::GetCapturedStdout(), HasSubstr("profile_test.cpp:"));
  EXPECT_TRUE(std::filesystem::remove(trace));
}

TEST(Profile, RecordingAllocatesNothing) {
  const Session session = counter();
  const Step step = session.bind({}, {});
  auto scope = session.profile({.print_table = false, .max_events = 10});
  const std::int64_t allocations = test::allocations();
  for (int i = 0; i < 20; ++i) step.run();
  EXPECT_EQ(test::allocations(), allocations);

  scope.exit();
  step.run();
  const Profile profile = scope.result();
  ASSERT_EQ(profile.rows.size(), 1);
  EXPECT_EQ(profile.rows.front().calls, 20);
  EXPECT_EQ(profile.events.size(), 10);
  EXPECT_EQ(profile.dropped_events, 30);
}

TEST(Profile, ItSeesOtherThreadsButNotOtherContexts) {
  const Session session = counter();
  const auto scope = session.profile({.print_table = false});
  std::jthread([&] { session.run(); }).join();
  session.new_context().run();
  EXPECT_EQ(scope.result().runs, 1);
}

TEST(Profile, TheReferenceDeviceIsRefusedAtTheUsersLine) {
  const Session session = counter({.device = "reference"});
  EXPECT_ERROR(ValueError, "profile_test.cpp:", ProfileScope{session});
  EXPECT_ERROR(ValueError, "profile_test.cpp:", session.explain());
}

}  // namespace
}  // namespace abele
