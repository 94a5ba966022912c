// What a compiled Session does to its process: memory, threads, libraries and forks.

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <set>
#include <thread>

#include <dlfcn.h>
#include <unistd.h>

#include "abele/abele.h"
#include "tests/frontend/session/allocations.h"
#include "tests/runtime/expect_error.h"

namespace abele {
namespace {

constexpr std::int64_t kBatch = 8;
constexpr std::int64_t kFeatures = 784;

HostArray wavy(const Shape& shape) {
  HostArray array(float32, shape);
  float phase = 0;
  for (float& value : array.span<float>()) value = 0.05F * std::sin(phase += 1);
  return array;
}

/// Trains a small MLP, and decays a variable that is large enough to be spread over threads.
struct Trainer {
  Trainer() {
    const Tensor x = ops::host_load(images);
    const Tensor target = ops::host_load(labels);
    const std::vector weights = {variable(wavy({kFeatures, 32})), variable(wavy({32, 10}))};
    const Graph forward = ir.create_graph(
        [](const Tensor& x, const Tensor& target, const std::vector<Tensor>& w) {
          return ops::cross_entropy(ops::matmul(ops::gelu(ops::matmul(x, w[0])), w[1]), target);
        },
        x, target, weights);
    const std::vector<Tensor> inputs = forward.inputs();
    const auto backward =
        transforms::autodiff(forward, {.grads_required = std::vector{inputs[2], inputs[3]}});
    const CallSiteInfo call = ops::call_with_info(forward, x, target, weights);
    const auto gradients = ops::call(backward.graph, constant(1.0), backward.inputs_dict(call));
    for (std::size_t i = 0; i < weights.size(); ++i) weights[i] -= 0.5 * gradients[i];
    ops::host_store(loss, call.parent_output(0));
    variable(HostArray(float32, {1 << 22})) *= 0.5;
    scope.reset();
  }

  /// The labels are staged, since they are 64-bit.
  Step bind(const Session& session) {
    return session.bind({{images, pixels}, {labels, classes}}, {{loss, last_loss}});
  }

  Ir ir;
  std::optional<GraphScope> scope{ir.main_graph()};
  HostToDeviceStream images = h2d_stream({kBatch, kFeatures}, float32);
  HostToDeviceStream labels = h2d_stream({kBatch}, int32);
  DeviceToHostStream loss = d2h_stream({}, float32);
  HostArray pixels = wavy({kBatch, kFeatures});
  std::vector<std::int64_t> classes = {0, 1, 2, 3, 0, 1, 2, 3};
  HostArray last_loss{float32, {}};
};

std::set<std::filesystem::path> thread_ids() {
  return {std::filesystem::directory_iterator("/proc/self/task"), {}};
}

/// The files that are mapped into this process and have `part` in their path.
std::set<std::string> mapped_files(const std::string& part) {
  std::set<std::string> files;
  std::ifstream maps("/proc/self/maps");
  for (std::string word; maps >> word;) {
    if (word.find(part) != std::string::npos) files.insert(word);
  }
  return files;
}

std::int64_t mapped_bytes() {
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * getpagesize();
}

TEST(Process, TheAllocationCounterSeesInsideTheLibraries) {
  const Shape shape = {100, 200, 300, 400, 500};
  const std::int64_t at_start = test::allocations();
  const std::string by_operator_new = to_string(shape);
  const std::int64_t after_string = test::allocations();
  const HostArray by_calloc(float32, {});
  const std::int64_t after_array = test::allocations();
  EXPECT_EQ(by_operator_new, "[100,200,300,400,500]");
  EXPECT_GT(after_string, at_start);
  EXPECT_GT(after_array, after_string);
}

TEST(Process, ABoundTrainingStepAllocatesNothing) {
  Trainer trainer;
  const Step step = trainer.bind(Session(trainer.ir, {.threads = 2}));
  // A new thread has no OpenMP team yet, so the team's start shows that kernels are threaded.
  std::jthread([&] {
    const std::set before = thread_ids();
    step.run();
    ASSERT_FALSE(std::ranges::includes(before, thread_ids()));
    const auto first_loss = trainer.last_loss.item<float>();

    const std::int64_t allocations = test::allocations();
    for (int i = 0; i < 20; ++i) step.run();
    EXPECT_EQ(test::allocations(), allocations);
    EXPECT_LT(trainer.last_loss.item<float>(), first_loss);
  }).join();
}

TEST(Process, ABoundStepOfSeveralReplicasAllocatesNothing) {
  const Ir ir(3);
  const auto scope = ir.main_graph().enter();
  const Tensor count = variable(1);
  const RemoteBuffer buffer = remote_buffer({}, int32);
  ops::remote_store(buffer, 0, ops::collectives::replicated_all_reduce(count));
  count += ops::remote_load(buffer, 0);
  const Session session(ir);
  const Step step = session.bind({}, {});
  step.run();

  const std::int64_t allocations = test::allocations();
  for (int i = 0; i < 4; ++i) step.run();
  EXPECT_EQ(test::allocations(), allocations);
  EXPECT_EQ(session.get_tensor_data(count).item<std::int32_t>(), 1024);
}

TEST(Process, DetachingFreesTheVariablesAndTheCode) {
  Trainer trainer;
  const Session session(trainer.ir, {.weights_to_host_on_exit = false});
  const SessionStats stats = session.stats();
  EXPECT_GE(stats.arena_bytes, 4 << 22);
  EXPECT_EQ(mapped_files("abele-kernels").size(), 1);

  const std::int64_t attached = mapped_bytes();
  session.enter().exit();
  EXPECT_GE(attached - mapped_bytes(), stats.arena_bytes);
  EXPECT_TRUE(mapped_files("abele-kernels").empty());

  const auto scope = session.enter();
  trainer.bind(session).run();
  EXPECT_EQ(session.stats().code_loads, 2 * stats.code_loads);
}

TEST(Process, HasOneOpenMpRuntimeAndLoadsOneDnnOnlyForLargeMatmuls) {
  Trainer trainer;
  trainer.bind(Session(trainer.ir, {.threads = 2})).run();
  EXPECT_TRUE(mapped_files("libdnnl").empty());

  // In a child, because oneDNN cannot be unloaded again.
  const auto child = [] {
    const bool loaded = dlopen(ABELE_ONEDNN_PLUGIN, RTLD_NOW) != nullptr;
    std::cerr << "loaded " << loaded << ", libgomp " << mapped_files("libgomp").size()
              << ", libomp " << mapped_files("libomp").size();
    std::_Exit(0);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "loaded 1, libgomp 1, libomp 0");
}

TEST(Process, AForkedChildRaisesOrRunsOnOneThread) {
  Trainer trainer;
  const Step threaded = trainer.bind(Session(trainer.ir, {.threads = 2}));
  const Step serial = trainer.bind(Session(trainer.ir, {.threads = 1}));
  threaded.run();
  const float expected = std::exchange(trainer.last_loss.span<float>()[0], 0);
  const auto child = [&] {
    alarm(60);
    const bool raised = test::throws<RuntimeError>([&] { threaded.run(); }, "was forked");
    serial.run();
    std::_Exit(raised && trainer.last_loss.item<float>() == expected ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace abele
