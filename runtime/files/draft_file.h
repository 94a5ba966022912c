#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "abele/export.h"

namespace abele::runtime {

/// A file that appears under its name whole or not at all. Each method throws RuntimeError, with
/// the path and the reason.
class ABELE_API DraftFile {
 public:
  /// It gets no more permissions than the file that it replaces, or else than `model`.
  explicit DraftFile(std::filesystem::path path, const std::filesystem::path& model = {});
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  /// Removes the draft, unless it was published.
  ~DraftFile();

  /// Where the file will be: an absolute path without links.
  const std::filesystem::path& target() const { return target_; }

  void write(std::span<const std::byte> bytes);
  /// Ends the writing, and returns when it is all on disk.
  void finish();
  /// Puts the finished draft in place of whatever had the name.
  void publish();

 private:
  void require(bool succeeded) const;

  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path draft_;
  int descriptor_ = -1;
};

}  // namespace abele::runtime
