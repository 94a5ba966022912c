#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <future>
#include <sstream>

#include <elf.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/passes/kernel_harness.h"

namespace abele::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

std::string read_file(const fs::path& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

template <typename T>
T read_at(const std::string& bytes, size_t offset) {
  T value;
  std::memcpy(&value, &bytes.at(offset), sizeof value);
  return value;
}

struct Symbols {
  std::vector<std::string> exported;
  std::vector<std::string> imported;
};

Symbols dynamic_symbols(const std::string& elf) {
  const auto header = read_at<Elf64_Ehdr>(elf, 0);
  const auto section = [&](size_t number) {
    return read_at<Elf64_Shdr>(elf, header.e_shoff + (number * sizeof(Elf64_Shdr)));
  };
  Symbols symbols;
  for (size_t number = 0; number < header.e_shnum; ++number) {
    const Elf64_Shdr table = section(number);
    if (table.sh_type != SHT_DYNSYM) continue;
    // The first entry is always null.
    for (size_t offset = sizeof(Elf64_Sym); offset < table.sh_size; offset += sizeof(Elf64_Sym)) {
      const auto symbol = read_at<Elf64_Sym>(elf, table.sh_offset + offset);
      (symbol.st_shndx == SHN_UNDEF ? symbols.imported : symbols.exported)
          .emplace_back(&elf.at(section(table.sh_link).sh_offset + symbol.st_name));
    }
  }
  return symbols;
}

/// The ops that a code generator might hand to a library.
std::vector<KernelSpec> demanding_kernels() {
  std::vector<KernelSpec> specs;
  for (int lanes : {1, 3, 16}) {
    for (const char* real : {"f32", "f64"}) {
      // The other elementary functions are made of the same instructions as these.
      for (const char* op : {"tanh", "log", "sin", "floor", "sqrt"}) {
        specs.push_back({.op = op, .inputs = {real}, .output = real, .lanes = lanes});
      }
      for (const char* op : {"max", "min", "rem"}) {
        specs.push_back({.op = op, .inputs = {real, real}, .output = real, .lanes = lanes});
      }
      for (const char* other : {"i64", "ui64", "f16", "bf16", "f8E4M3FNUZ"}) {
        specs.push_back({.op = "convert", .inputs = {other}, .output = real, .lanes = lanes});
        specs.push_back({.op = "convert", .inputs = {real}, .output = other, .lanes = lanes});
      }
    }
    specs.push_back({.op = "pow", .inputs = {"f64", "f64"}, .output = "f64", .lanes = lanes});
    for (const char* type : {"i64", "ui64"}) {
      for (const char* op : {"div", "rem"}) {
        specs.push_back({.op = op, .inputs = {type, type}, .output = type, .lanes = lanes});
      }
      for (const char* half : {"f16", "bf16"}) {
        specs.push_back({.op = "convert", .inputs = {type}, .output = half, .lanes = lanes});
        specs.push_back({.op = "convert", .inputs = {half}, .output = type, .lanes = lanes});
      }
    }
  }
  return specs;
}

/// Uses the emitters' other ops, and a frame large enough to want a stack probe. It stores the sum
/// of a vector and its reverse, with the sum of the lanes added to the first.
constexpr const char* kVectorOps = R"(
  llvm.func @kernel_0(%buffers: !llvm.ptr, %first: i64, %end: i64, %context: !llvm.ptr) {
    %size = arith.constant 100000 : i64
    %frame = llvm.alloca %size x f32 : (i64) -> !llvm.ptr
    %in = llvm.load %buffers : !llvm.ptr -> !llvm.ptr
    %slot = llvm.getelementptr %buffers[1] : (!llvm.ptr) -> !llvm.ptr, !llvm.ptr
    %out = llvm.load %slot : !llvm.ptr -> !llvm.ptr
    "llvm.intr.prefetch"(%in) {rw = 0 : i32, hint = 3 : i32, cache = 1 : i32} : (!llvm.ptr) -> ()
    %x = llvm.load %in {alignment = 4} : !llvm.ptr -> vector<3xf32>
    llvm.store volatile %x, %frame {alignment = 4} : vector<3xf32>, !llvm.ptr
    %reverse = vector.shuffle %x, %x [2, 1, 0] : vector<3xf32>, vector<3xf32>
    %y = arith.addf %x, %reverse : vector<3xf32>
    %total = vector.reduction <add>, %x : vector<3xf32> into f32
    %one = vector.from_elements %total : vector<1xf32>
    %totals = vector.broadcast %one : vector<1xf32> to vector<3xf32>
    %sums = arith.addf %y, %totals : vector<3xf32>
    %head = vector.extract %sums[0] : f32 from vector<3xf32>
    %any = arith.cmpi slt, %first, %end : i64
    %z = scf.if %any -> vector<3xf32> {
      %updated = vector.insert %head, %y[0] : f32 into vector<3xf32>
      scf.yield %updated : vector<3xf32>
    } else {
      %filled = vector.broadcast %total : f32 to vector<3xf32>
      scf.yield %filled : vector<3xf32>
    }
    llvm.store %z, %out {alignment = 4} : vector<3xf32>, !llvm.ptr
    llvm.return
  })";

/// What a kernel of 8 lanes makes of 4.
float at_four(const absl::StatusOr<BuiltKernels>& built, size_t kernel = 0) {
  std::array<float, 8> values{4};
  LoadedKernels(built).run(kernel, {values.data()}, values.data(), values.size());
  return values[0];
}

TEST(MachineCode, EveryTargetExportsItsKernelsAndImportsNothing) {
  const std::vector<KernelSpec> specs = demanding_kernels();
  for (const std::string target : {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "armv8-a"}) {
    SCOPED_TRACE(target);
    const auto built = build_kernels(specs, {.target = target, .threads = 2});
    ASSERT_TRUE(built.ok()) << built.status();
    EXPECT_EQ(read_at<Elf64_Ehdr>(built->shared_object, 0).e_machine,
              target == "armv8-a" ? EM_AARCH64 : EM_X86_64);
    const Symbols symbols = dynamic_symbols(built->shared_object);
    EXPECT_EQ(symbols.exported.size(), specs.size());
    EXPECT_THAT(symbols.imported, IsEmpty());
    EXPECT_EQ(build_kernels({}, {.target = target, .extra_functions = kVectorOps}).status(),
              absl::OkStatus());
  }
}

TEST(MachineCode, LowersVectorOpsAndBranches) {
  std::array<float, 3> values = {1, 2, 5};
  LoadedKernels(build_kernels({}, {.extra_functions = kVectorOps}))
      .run(0, {values.data()}, values.data(), 1);
  EXPECT_EQ(values, (std::array<float, 3>{14, 4, 6}));
}

TEST(MachineCode, AnEmptyModuleLinks) {
  const auto built = build_kernels({}, {.threads = 4});
  ASSERT_TRUE(built.ok()) << built.status();
  EXPECT_EQ(built->compiled_kernels, 0);
}

TEST(MachineCode, AnUnknownTargetListsTheChoices) {
  EXPECT_EQ(build_kernels({}, {.target = "z80"}).status(),
            absl::InvalidArgumentError("unknown target 'z80': expected one of host, x86-64, "
                                       "x86-64-v2, x86-64-v3, x86-64-v4, armv8-a"));
}

TEST(MachineCode, DumpsShowTheRegistersOfTheLevel) {
  const TemporaryFolder folder;
  const fs::path dumps = folder.path() / "new";
  const auto assembly = [&](const std::string& target) {
    const auto built =
        build_kernels({{.op = "exp", .lanes = 16}}, {.target = target, .dump_dir = dumps});
    EXPECT_TRUE(built.ok()) << built.status();
    return read_file(dumps / "kernels.s");
  };
  EXPECT_THAT(assembly("x86-64-v4"), AllOf(HasSubstr("%zmm"), Not(HasSubstr("%ymm"))));
  EXPECT_THAT(assembly("x86-64-v3"), AllOf(HasSubstr("%ymm"), HasSubstr("vfmadd")));
  EXPECT_THAT(assembly("x86-64-v2"), AllOf(HasSubstr("%xmm"), Not(HasSubstr("%ymm"))));
  EXPECT_THAT(assembly("armv8-a"), HasSubstr("fmla"));
  EXPECT_THAT(read_file(dumps / "kernels.ll"), HasSubstr("define void @kernel_0"));

  const auto refused = build_kernels({}, {.dump_dir = dumps / "kernels.s"});
  EXPECT_THAT(refused.status().ToString(), HasSubstr("kernels.s/kernels.ll: Not a directory"));
}

TEST(MachineCode, AnImportIsAQuietErrorAndTheLinkerRunsAgain) {
  const std::string calls_libm = R"(
    llvm.func @sine(%x: f32) -> f32 {
      %y = math.sin %x : f32
      llvm.return %y : f32
    })";
  ::testing::internal::CaptureStderr();
  const absl::Status status = build_kernels({}, {.extra_functions = calls_libm}).status();
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), IsEmpty());
  EXPECT_EQ(status.code(), absl::StatusCode::kInternal);
  EXPECT_THAT(status.ToString(), HasSubstr("undefined symbol: sinf"));
  EXPECT_EQ(at_four(build_kernels({{.op = "sqrt"}})), 2);
}

TEST(MachineCode, ThreadsCompileAtOnce) {
  const auto compile_often = [] {
    std::vector<KernelSpec> specs(8, {.op = "tanh"});
    specs.push_back({.op = "sqrt"});
    std::array<float, 4> roots{};
    for (float& root : roots) root = at_four(build_kernels(specs, {.threads = 3}), 8);
    return roots;
  };
  auto other = std::async(std::launch::async, compile_often);
  EXPECT_THAT(compile_often(), Each(2));
  EXPECT_THAT(other.get(), Each(2));
}

class Cache : public ::testing::Test {
 protected:
  /// Compiles one kernel through the cache, checks its result, and says whether it was a hit.
  bool hits(const std::string& op, float expected, BuildOptions options = {}) {
    options.cache_dir = cache_;
    const auto built = build_kernels({{.op = op}}, options);
    EXPECT_EQ(at_four(built), expected);
    return built->compiled_kernels == 0;
  }

  TemporaryFolder folder_;
  fs::path cache_ = folder_.path() / "100% new";
};

TEST_F(Cache, IsKeyedByCodeAndTargetButNotByLocation) {
  EXPECT_FALSE(hits("sqrt", 2));
  EXPECT_TRUE(hits("sqrt", 2, {.threads = 2, .line = 41}));
  EXPECT_FALSE(hits("neg", -4));
  EXPECT_TRUE(hits("sqrt", 2));
  for (const char* target : {"x86-64", "x86-64-v2"}) {
    const auto built = build_kernels({{.op = "sqrt"}}, {.target = target, .cache_dir = cache_});
    EXPECT_EQ(built->compiled_kernels, 1);
  }
}

TEST_F(Cache, ADamagedEntryIsAMissAndIsReplaced) {
  EXPECT_FALSE(hits("neg", -4));
  const fs::path other = fs::directory_iterator(cache_)->path();
  const std::string misplaced = read_file(other);
  fs::remove(other);

  EXPECT_FALSE(hits("sqrt", 2));
  const fs::path entry = fs::directory_iterator(cache_)->path();
  const std::string sound = read_file(entry);
  std::string flipped = sound;
  flipped[sound.size() / 2] ^= 1;
  for (const std::string& damaged : {std::string(), sound.substr(0, 500), flipped, misplaced}) {
    std::ofstream(entry, std::ios::binary) << damaged;
    EXPECT_FALSE(hits("sqrt", 2));
    EXPECT_TRUE(hits("sqrt", 2));
  }
}

TEST_F(Cache, AnUnwritableFolderOnlyCostsTime) {
  std::ofstream(cache_) << "a file, not a folder";
  EXPECT_FALSE(hits("sqrt", 2));
  EXPECT_FALSE(hits("sqrt", 2));
}

TEST_F(Cache, ADumpCompilesAfresh) {
  EXPECT_FALSE(hits("sqrt", 2));
  EXPECT_FALSE(hits("sqrt", 2, {.dump_dir = folder_.path()}));
  EXPECT_TRUE(fs::exists(folder_.path() / "kernels.s"));
}

TEST_F(Cache, CompilingLeavesSignalHandlersAlone) {
  EXPECT_FALSE(hits("sqrt", 2));
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
}

}  // namespace
}  // namespace abele::testing
