#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace mnist {

inline constexpr std::int64_t kSide = 28;
inline constexpr std::int64_t kPixels = kSide * kSide;
inline constexpr std::int64_t kClasses = 10;

/// Labelled images.
class Dataset {
 public:
  /// Reads the set `name`, "train" or "t10k", from `folder` or its subfolder MNIST/raw, and keeps
  /// the first `limit` samples. Throws FileError if a file is bad or they fill no batch.
  Dataset(const std::filesystem::path& folder, const std::string& name, std::size_t batch_size,
          std::optional<std::size_t> limit);

  std::size_t size() const { return labels_.size(); }
  std::int32_t label(std::size_t sample) const { return labels_[sample]; }

  /// Writes a sample's normalised pixels to one row of a batch.
  void copy_image(std::size_t sample, std::span<float> batch, std::size_t row) const;

 private:
  std::vector<std::uint8_t> pixels_;
  std::vector<std::uint8_t> labels_;
};

}  // namespace mnist
