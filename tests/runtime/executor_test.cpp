#include <filesystem>
#include <set>

#include <unistd.h>

#include "runtime/cpu/cores.h"
#include "tests/runtime/expect_error.h"
#include "tests/runtime/hand_built.h"

namespace abele::test {
namespace {

using testing::ElementsAre;
using Ints = std::vector<std::int32_t>;

/// Sends twice its input, `trips` times.
HandBuilt doubler(const Shape& shape, std::int64_t transfers, std::int64_t trips) {
  HandBuilt built(transfers);
  const std::int64_t size = element_count(shape);
  Commands body = built.function(4 * size, 1).loop(trips);
  body.receive(built.input(shape), 0);
  body.launch(kAdd, {slot(0), slot(0), frame(0)}, size);
  body.send(built.output(shape), frame(0));
  return built;
}

TEST(Executor, NestsCallsAndLoopsAndKeepsVariables) {
  HandBuilt built(3);
  const format::Buffer total = built.add_variable({2});
  // Function 0 adds twice its second parameter to its first. Function 1 passes them on, swapped.
  Commands leaf = built.function(8, 2, 2);
  leaf.launch(kAdd, {slot(1), slot(1), frame(0)}, 2);
  leaf.launch(kAdd, {slot(0), frame(0), slot(0)}, 2);
  Commands middle = built.function(72, 2, 2);
  middle.copy(slot(0), frame(0), 8);
  middle.call(0, {slot(1), frame(0)}, 64);
  middle.launch(kAdd, {slot(1), frame(0), slot(1)}, 2);
  Commands body = built.function(136, 1).loop(3);
  body.receive(built.input({2}), 0);
  body.call(1, {slot(0), total}, 64);
  body.send(built.output({2}), total);

  Loaded loaded(built);
  const Ints input = {1, 10, 2, 20, 3, 30};
  Ints output(6);
  loaded.run({{input, {3, 2}}, {output, {3, 2}}});
  EXPECT_THAT(output, ElementsAre(3, 30, 9, 90, 18, 180));
  loaded.run({{input, {3, 2}}, {output, {3, 2}}});
  EXPECT_THAT(output, ElementsAre(21, 210, 27, 270, 36, 360));
  EXPECT_EQ(loaded.executable.kernel_commands, 3);
}

Ints range_starts(int team, std::int64_t max_threads) {
  HandBuilt built;
  Commands main = built.function(28, 0);
  main.launch(kRangeStart, {frame(0)}, 7, max_threads);
  main.send(built.output({7}), frame(0));
  Ints starts(7, -1);
  Loaded(built, team).run({starts});
  return starts;
}

TEST(Executor, GivesThreadsContiguousRanges) {
  EXPECT_THAT(range_starts(3, 1), ElementsAre(0, 0, 0, 0, 0, 0, 0));
  EXPECT_THAT(range_starts(3, 2), ElementsAre(0, 0, 0, 0, 4, 4, 4));
  EXPECT_THAT(range_starts(3, 100), ElementsAre(0, 0, 0, 3, 3, 5, 5));
  EXPECT_THAT(range_starts(9, 100), ElementsAre(0, 1, 2, 3, 4, 5, 6));
}

TEST(Executor, ReportsTheFirstFaultOnceTheStepHasFinished) {
  HandBuilt built;
  Commands main = built.function(0, 2);
  for (const std::uint32_t number : {0, 1}) {
    main.receive(built.input({4}), number);
    format::IndexCheck& check = *main.launch(kCheck, {slot(number)}, 4, 4).add_checks();
    check.set_subject(number == 0 ? "cross_entropy: label" : "nll_loss: label");
    check.set_location(number == 0 ? "model.py:41" : "");
    check.set_bound(10);
    check.set_is_unsigned(number == 1);
  }
  main.send(built.output({4}), slot(0));

  Loaded loaded(built, 4);
  const Ints good = {0, 9, 1, 2};
  const Ints bad = {0, 12, -3, 99};
  const Ints negative = {-1, 0, 0, 0};
  Ints output(4);
  EXPECT_ERROR(IndexError, "cross_entropy: label 12 is outside [0, 10) (model.py:41)",
               loaded.run({bad, negative, output}));
  EXPECT_EQ(output, bad);
  EXPECT_ERROR(IndexError, "nll_loss: label 18446744073709551615 is outside",
               loaded.run({good, negative, output}));
  loaded.run({good, good, output});
  EXPECT_EQ(output, good);
}

TEST(Executor, LoadsEachCodeUnitAfresh) {
  HandBuilt built;
  Commands main = built.function(4, 0);
  main.launch(kCountCalls, {frame(0)}, 1);
  main.send(built.output({1}), frame(0));
  std::vector<std::unique_ptr<Loaded>> alive;
  for (int i = 0; i < 20; ++i) {
    Ints calls(1);
    alive.emplace_back(std::make_unique<Loaded>(built))->run({calls});
    ASSERT_THAT(calls, ElementsAre(1));
  }
}

TEST(VariableStore, AlignsAndStaggers) {
  HandBuilt built;
  for (int i = 0; i < 6; ++i) {
    built.add_variable({1024, 256});
    built.add_variable({3});
  }
  built.function(0, 0);
  const Loaded loaded(built);
  std::set<std::uintptr_t> page_offsets;
  const std::byte* previous_end = nullptr;
  for (std::size_t i = 0; i < 12; ++i) {
    const std::span<std::byte> buffer = loaded.variables[i];
    const auto address = reinterpret_cast<std::uintptr_t>(buffer.data());
    EXPECT_EQ(address % 64, 0);
    EXPECT_GE(buffer.data(), previous_end);
    previous_end = buffer.data() + buffer.size();
    if (i % 2 == 0) page_offsets.insert(address % 4096);
  }
  EXPECT_EQ(page_offsets.size(), 6);
}

TEST(Transfers, UseAFittingInputInPlaceAndStageTheRest) {
  const Loaded loaded(doubler({2}, 1, 1));
  const Ints input(4);
  Ints output(2);
  const auto in_place = [&](const HostView& view) {
    const HostView result(output);
    const std::vector<runtime::StreamArgument> arguments = {{0, &view}, {1, &result}};
    runtime::Transfers transfers(loaded.executable.signature, 0, arguments);
    return transfers.next(0, 0).data() == view.data();
  };
  EXPECT_TRUE(in_place({input.data(), int32, {2}}));
  EXPECT_FALSE(in_place({input.data(), int32, {2}, {8}}));
  EXPECT_FALSE(in_place({input.data(), uint32, {2}}));
  EXPECT_FALSE(in_place({reinterpret_cast<const char*>(input.data()) + 1, int32, {2}}));
}

TEST(Transfers, DeliverOnlyWhatWasSentToAStridedOutput) {
  const std::vector<std::int64_t> input = {1, 2, 3, 4, 5, 6, 7, 8};
  Ints output(6, -1);
  Loaded(doubler({2}, 3, 2)).run({{input, {4, 2}}, {output.data(), int32, {3, 2}, {4, 12}}});
  EXPECT_THAT(output, ElementsAre(2, 6, -1, 4, 8, -1));
}

TEST(Transfers, RefuseOverlapButNotInterleaving) {
  Loaded loaded(doubler({3}, 1, 1));
  Ints data = {1, 0, 2, 0, 3, 0, 0};
  const auto strided = [&](int start, std::int64_t stride) {
    return HostView(&data[start], int32, {3}, {stride});
  };
  loaded.run({strided(0, 8), strided(1, 8)});
  EXPECT_THAT(data, ElementsAre(1, 2, 2, 4, 3, 6, 0));
  const std::string overlap = "output stream 's1' overlaps that for input stream 's0'";
  EXPECT_ERROR(ValueError, overlap, loaded.run({strided(0, 4), strided(2, 4)}));
  EXPECT_ERROR(ValueError, overlap, loaded.run({strided(0, 8), strided(6, -4)}));
  EXPECT_ERROR(ValueError, "strides [0]", loaded.run({strided(0, 4), strided(5, 0)}));
}

TEST(Transfers, CarryEmptyElements) {
  Loaded(doubler({0, 3}, 1, 1)).run({{nullptr, int32, {0, 3}}, {nullptr, int32, {0, 3}}});
}

/// Appends a sound all-reduce of int32[2] over two replicas.
format::Collective& all_reduce(format::Executable& file, Commands commands) {
  file.set_replicas(2);
  file.add_groupings()->mutable_assignment()->Resize(2, 0);
  format::Collective& collective = *commands.add().mutable_collective();
  *collective.add_inputs() = file.streams(0).type();
  *collective.add_buffers() = *collective.add_buffers() = frame(0);
  return collective;
}

TEST(Executable, RefusesSharesThatWouldNotFitOrCouldFail) {
  const auto load = [](std::int64_t shares, std::int64_t stride, bool checks) {
    HandBuilt built = doubler({2}, 1, 1);
    format::Function& share = *built.message.mutable_functions(0);
    share.clear_commands();
    share.set_parameter_count(1);
    format::Launch& launch = Commands(share.mutable_commands()).launch(kAdd, {}, 0);
    if (checks) launch.add_checks();

    format::Function& main = *built.message.add_functions();
    main.set_frame_bytes(2 * share.frame_bytes());
    built.message.mutable_programs(0)->set_function(1);
    format::ParallelCall& call = *main.add_commands()->mutable_parallel_call();
    *call.mutable_first()->add_parameters() = frame(0);
    call.set_shares(shares);
    call.add_strides(stride);
    const Loaded loaded(built);
  };
  load(2, 8, false);
  EXPECT_ERROR(ValueError, "share count is 0", load(0, 8, false));
  EXPECT_ERROR(ValueError, "24 bytes at offset 0", load(3, 0, false));
  EXPECT_ERROR(ValueError, "18 bytes at offset 0", load(2, 9, false));
  EXPECT_ERROR(ValueError, "cannot be run in shares", load(2, 8, true));
}

TEST(Executable, RefusesADamagedCustomCall) {
  const auto load_with = [](const std::function<void(format::CustomCall&)>& damage) {
    HandBuilt built;
    format::CustomCall& call = *built.function(8, 0).add().mutable_custom_call();
    call.set_kernel("k");
    call.add_outputs()->set_dtype(static_cast<std::uint32_t>(int32));
    *call.add_buffers() = frame(0);
    call.add_attributes()->set_text("text");
    damage(call);
    const Loaded loaded(built);
  };
  EXPECT_ERROR(RuntimeError, "no kernel 'k' is registered", load_with([](auto&) {}));
  EXPECT_ERROR(ValueError, "names no kernel", load_with([](auto& call) { call.clear_kernel(); }));
  EXPECT_ERROR(ValueError, "has 0 buffers", load_with([](auto& call) { call.clear_buffers(); }));
  EXPECT_ERROR(ValueError, "has no value", load_with([](auto& call) { call.add_attributes(); }));
  EXPECT_ERROR(ValueError, "given twice",
               load_with([](auto& call) { call.add_attributes()->set_text("other"); }));
  EXPECT_ERROR(ValueError, "12 bytes at offset 0",
               load_with([](auto& call) { call.mutable_outputs(0)->add_shape(3); }));
}

TEST(Executable, RefusesDamage) {
  // Its loop holds a receive, a launch and a send.
  const auto load_with = [](const std::function<void(format::Executable&, Commands)>& damage) {
    HandBuilt built = doubler({2}, 1, 1);
    built.add_variable({1});
    damage(built.message, Commands(built.message.mutable_functions(0)->mutable_commands()));
    const Loaded loaded(built);
  };
#define EXPECT_REFUSED(Exception, text, ...) \
  EXPECT_ERROR(                              \
      Exception, text,                       \
      load_with([]([[maybe_unused]] auto& file, [[maybe_unused]] Commands main) { __VA_ARGS__; }))
  EXPECT_REFUSED(ValueError, "format version 2", file.set_format_version(2));
  EXPECT_REFUSED(ValueError, "num_host_transfers is 0", file.set_num_host_transfers(0));
  EXPECT_REFUSED(ValueError, "code unit 1", file.mutable_kernels(0)->set_code_unit(1));
  EXPECT_REFUSED(ValueError, "lacks kernel 'x'", file.mutable_kernels(0)->set_symbol("x"));
  EXPECT_REFUSED(ValueError, "function 1", file.mutable_programs(0)->set_function(1));
  EXPECT_REFUSED(ValueError, "stream 2", file.mutable_programs(0)->add_streams(2));
  EXPECT_REFUSED(ValueError, "number 268", file.mutable_streams(0)->mutable_type()->set_dtype(268));
  EXPECT_REFUSED(ValueError, "[2,-1]", file.mutable_streams(0)->mutable_type()->add_shape(-1));
  EXPECT_REFUSED(ValueError, "has parameters", file.mutable_functions(0)->set_parameter_count(1));
  EXPECT_REFUSED(ValueError, "slots", file.mutable_functions(0)->set_slot_count(1U << 31));
  EXPECT_REFUSED(ValueError, "no known kind", main.add());
  EXPECT_REFUSED(ValueError, "kernel 4", main.launch(kAdd, {}, 1).set_kernel(4));
  EXPECT_REFUSED(ValueError, "no place", main.launch(kAdd, {format::Buffer()}, 1));
  EXPECT_REFUSED(ValueError, "variable 1", main.launch(kAdd, {variable(1)}, 1));
  EXPECT_REFUSED(ValueError, "offset -4", main.launch(kAdd, {frame(-4)}, 1));
  EXPECT_REFUSED(ValueError, "8 bytes at offset 4", main.send(1, frame(4)));
  EXPECT_REFUSED(ValueError, "8 bytes do not fit", main.copy(frame(0), variable(0), 8));
  EXPECT_REFUSED(ValueError, "wrong way round", main.send(0, frame(0)));
  EXPECT_REFUSED(ValueError, "slot 1 is outside", main.receive(0, 1));
  EXPECT_REFUSED(ValueError, "callee 0", main.call(0, {}, 0));
  EXPECT_REFUSED(ValueError, "trip count", main.loop(-1));
  EXPECT_REFUSED(ValueError, "before it is filled", file.mutable_functions(0)->set_slot_count(2);
                 main.send(1, slot(1)));
  EXPECT_REFUSED(ValueError, "has -1 replicas", file.set_replicas(-1));
  EXPECT_REFUSED(ValueError, "lists 0 of 1 replicas", file.add_groupings());
  EXPECT_REFUSED(ValueError, "in group 1", file.add_groupings()->add_assignment(1));
  EXPECT_REFUSED(ValueError, "grouping 0", main.add().mutable_collective());
  EXPECT_REFUSED(ValueError, "not pairs of members", all_reduce(file, main).add_routes(0));
  EXPECT_REFUSED(ValueError, "has 3 buffers", *all_reduce(file, main).add_buffers() = frame(0));
  EXPECT_REFUSED(ValueError, "cannot take float16[2]",
                 all_reduce(file, main).mutable_inputs(0)->set_dtype(static_cast<int>(float16)));
  EXPECT_REFUSED(ValueError, "16 bytes at offset 0",
                 all_reduce(file, main).set_kind(format::Collective::ALL_GATHER));
  EXPECT_REFUSED(ValueError, "is not remote", main.add().mutable_remote_copy());
  EXPECT_REFUSED(ValueError, "is remote", file.mutable_variables(0)->set_remote(true);
                 main.launch(kAdd, {variable(0)}, 1));
  EXPECT_REFUSED(ValueError, "always loaded", main.add().set_release_code(0));
  EXPECT_REFUSED(MemoryError, "bytes", file.mutable_functions(0)->set_frame_bytes(1LL << 51));
  EXPECT_REFUSED(RuntimeError, "cannot load", file.mutable_code_units(0)->set_code("text"));
  EXPECT_REFUSED(RuntimeError, "(riscv64)", file.mutable_target()->set_architecture("riscv64"));
  EXPECT_REFUSED(RuntimeError, "lacks warp", file.mutable_target()->add_features("warp"));
#undef EXPECT_REFUSED
}

TEST(Executable, AnyCutOrChangedByteParsesOrIsAnError) {
  HandBuilt built = doubler({2}, 1, 1);
  built.message.mutable_code_units(0)->clear_code();
  const std::string bytes = built.message.SerializeAsString();
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    EXPECT_THROW(runtime::parse_executable(bytes.substr(0, i / 2)), ValueError);
    for (const char value : {'\x00', '\x01', '\x7f', '\xff'}) {
      std::string changed = bytes;
      changed[i] = value;
      try {
        runtime::parse_executable(changed);
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::ContainsRegex("executable|too large"));
      }
    }
  }
}

TEST(Executable, AcceptsTheFeaturesThatTheKernelReports) {
  std::ifstream cpuinfo("/proc/cpuinfo");
  const std::set<std::string> flags(std::istream_iterator<std::string>(cpuinfo), {});
  const auto device = runtime::cpu::create_device(1);
  const std::vector<std::pair<std::string, std::string>> spellings = {
      {"sse4.2", "sse4_2"}, {"avx2", "avx2"},         {"f16c", "f16c"}, {"bmi", "bmi1"},
      {"fma", "fma"},       {"avx512vl", "avx512vl"}, {"neon", "asimd"}};
  for (const auto& [feature, flag] : spellings) {
    const runtime::Target target{ABELE_ARCHITECTURE, "test", {feature}};
    if (flags.contains(flag)) {
      EXPECT_NO_THROW(device->require_support(target));
    } else {
      EXPECT_ERROR(RuntimeError, "lacks " + feature, device->require_support(target));
    }
  }
}

std::optional<int> core_limit_with(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = testing::TempDir() + "abele-root-" + std::to_string(getpid());
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const std::optional<int> limit = runtime::cpu::cgroup_core_limit(root);
  std::filesystem::remove_all(root);
  return limit;
}

TEST(Cores, FollowTheTightestCgroupQuota) {
  EXPECT_EQ(core_limit_with({}), std::nullopt);
  EXPECT_EQ(core_limit_with({{"proc/self/cgroup", "0::/a/b\n"},
                             {"sys/fs/cgroup/a/b/cpu.max", "max 100000\n"},
                             {"sys/fs/cgroup/a/cpu.max", "250000 100000\n"},
                             {"sys/fs/cgroup/cpu.max", "800000 100000\n"}}),
            3);
  EXPECT_EQ(core_limit_with({{"proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/docker/1\n"},
                             {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                             {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}),
            1);
  EXPECT_EQ(core_limit_with({{"proc/self/cgroup", "1:cpu:/\n"},
                             {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                             {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

}  // namespace
}  // namespace abele::test
