#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "mlir/IR/BuiltinOps.h"
#include "passes/cpu/target.h"

namespace abele::passes::cpu {

/// The file in a cache folder for the linked code of one module of kernels. Any number of processes
/// may share the folder. The cache only saves time, so none of its failures is an error.
class CacheEntry {
 public:
  CacheEntry(const std::filesystem::path& folder, mlir::ModuleOp kernels, const Target& target);

  /// The stored code, unless it is absent or damaged.
  [[nodiscard]] std::optional<std::string> load() const;
  void store(llvm::StringRef code) const;

 private:
  [[nodiscard]] std::string checksum(llvm::StringRef code) const;

  std::filesystem::path path_;
};

/// Removes the entries used longest ago until the rest fit in `max_bytes`, and what killed writers
/// left behind. Files that are not the cache's stay.
void trim_cache(const std::filesystem::path& folder, int64_t max_bytes);

}  // namespace abele::passes::cpu
