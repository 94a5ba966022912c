#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace abele::testing {

/// A loop that applies one elementwise op to arrays, `lanes` elements at a time.
struct KernelSpec {
  /// A mnemonic of the dialect, such as "exp".
  std::string op;
  /// Element types, such as "ui8".
  std::vector<std::string> inputs = {"f32"};
  std::string output = "f32";
  std::string attributes;
  int lanes = 8;
};

struct BuildOptions {
  std::string target = "host";
  int threads = 1;
  std::filesystem::path cache_dir;
  std::filesystem::path dump_dir;
  /// The line of the user's that the kernels claim to come from.
  unsigned line = 1;
  /// MLIR text that is added to the module.
  std::string extra_functions;
};

struct BuiltKernels {
  std::string shared_object;
  int64_t compiled_kernels;
};

/// Compiles in a fresh MLIR context. The kernels are named "kernel_0", "kernel_1" and so on.
absl::StatusOr<BuiltKernels> build_kernels(const std::vector<KernelSpec>& specs,
                                           const BuildOptions& options = {});

/// "host", and the level without FMA if this machine runs it.
std::vector<std::string> runnable_targets();

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

class LoadedKernels {
 public:
  /// Throws if the build failed or its result cannot be loaded.
  explicit LoadedKernels(const absl::StatusOr<BuiltKernels>& built);

  /// `count` is a multiple of the kernel's lanes.
  void run(size_t kernel, std::vector<const void*> inputs, void* output, size_t count) const;

 private:
  TemporaryFolder folder_;
  std::shared_ptr<void> library_;
};

}  // namespace abele::testing
