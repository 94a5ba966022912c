#include "passes/cpu/target.h"

#include <string>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

namespace abele::passes::cpu {
namespace {

/// Within an architecture, each level includes the one before.
std::vector<Target> all_levels() {
  std::vector<std::string_view> x86_features;
  const auto x86 = [&](std::string_view name, int vector_bytes, int vector_registers,
                       llvm::ArrayRef<std::string_view> added) {
    llvm::append_range(x86_features, added);
    return Target{.name = name,
                  .architecture = "x86_64",
                  .features = x86_features,
                  .vector_bytes = vector_bytes,
                  .vector_registers = vector_registers,
                  .cache_bytes = vector_bytes == 64 ? 1 << 20 : 512 << 10,
                  .has_fma = llvm::is_contained(x86_features, "fma"),
                  .has_float16_casts = llvm::is_contained(x86_features, "f16c"),
                  .tuning = name};
  };
  return {
      x86("x86-64", 16, 16, {}),
      x86("x86-64-v2", 16, 16, {"sse4.2", "popcnt"}),
      x86("x86-64-v3", 32, 16, {"avx", "avx2", "fma", "f16c", "bmi", "bmi2"}),
      x86("x86-64-v4", 64, 32, {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}),
      {.name = "armv8-a",
       .architecture = "aarch64",
       .features = {"neon"},
       .vector_bytes = 16,
       .vector_registers = 32,
       .cache_bytes = 512 << 10,
       .has_fma = true,
       .has_float16_casts = true,
       .tuning = "generic"},
  };
}

absl::StatusOr<Target> detect_host() {
  const llvm::Triple triple(llvm::sys::getProcessTriple());
  const std::string_view architecture = llvm::Triple::getArchTypeName(triple.getArch());
  const llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  const auto present = [&](std::string_view feature) { return features.lookup(feature); };

  std::vector<Target> levels = all_levels();
  for (Target& level : llvm::reverse(levels)) {
    if (level.architecture != architecture || !llvm::all_of(level.features, present)) continue;
    // LLVM names a CPU that is newer than itself "generic".
    if (const llvm::StringRef cpu = llvm::sys::getHostCPUName(); cpu != "generic") {
      level.tuning = cpu;
    }
    return level;
  }
  return absl::FailedPreconditionError("no CPU target runs on this machine, " + triple.str());
}

}  // namespace

absl::StatusOr<Target> find_target(std::string_view name) {
  if (name == "host") {
    // Asking the CPU is slow in a virtual machine, where each question traps.
    static const absl::StatusOr<Target> host = detect_host();
    return host;
  }
  std::string choices = "host";
  for (const Target& level : all_levels()) {
    if (level.name == name) return level;
    choices.append(", ").append(level.name);
  }
  return absl::InvalidArgumentError("unknown target '" + std::string(name) + "': expected one of " +
                                    choices);
}

}  // namespace abele::passes::cpu
