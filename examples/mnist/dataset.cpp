#include "dataset.h"

#include <algorithm>
#include <system_error>

#include "idx.h"

namespace mnist {
namespace {

namespace fs = std::filesystem;

// The statistics of MNIST's pixels, on a scale of 0 to 1.
constexpr float kMean = 0.1307F;
constexpr float kDeviation = 0.3081F;

fs::path find_file(const fs::path& folder, const std::string& name) {
  for (const fs::path& place : {folder, folder / "MNIST" / "raw"}) {
    for (const fs::path& path : {place / name, place / (name + ".gz")}) {
      // A path that cannot be examined counts as found, so that opening it reports the cause.
      std::error_code ignored;
      if (fs::status(path, ignored).type() != fs::file_type::not_found) return path;
    }
  }
  throw FileError(folder / name, "no such file, with or without .gz, here or under MNIST/raw");
}

}  // namespace

Dataset::Dataset(const fs::path& folder, const std::string& name, std::size_t batch_size,
                 std::optional<std::size_t> limit) {
  const fs::path images_path = find_file(folder, name + "-images-idx3-ubyte");
  const fs::path labels_path = find_file(folder, name + "-labels-idx1-ubyte");
  pixels_ = read_idx(images_path, {kSide, kSide});
  labels_ = read_idx(labels_path, {});

  const std::size_t image_count = pixels_.size() / kPixels;
  if (labels_.size() != image_count) {
    throw FileError(labels_path, "it holds " + std::to_string(labels_.size()) + " labels, but " +
                                     images_path.string() + " holds " +
                                     std::to_string(image_count) + " images");
  }
  const auto stray = std::ranges::find_if(labels_, [](int label) { return label >= kClasses; });
  if (stray != labels_.end()) {
    throw FileError(labels_path, "the label of sample " + std::to_string(stray - labels_.begin()) +
                                     " is " + std::to_string(*stray) + ", not one of 0 to " +
                                     std::to_string(kClasses - 1));
  }
  if (image_count < batch_size) {
    throw FileError(images_path, "its " + std::to_string(image_count) +
                                     " images do not fill a batch of " +
                                     std::to_string(batch_size));
  }

  if (limit && *limit < image_count) {
    labels_.resize(*limit);
    pixels_.resize(*limit * kPixels);
  }
}

void Dataset::copy_image(std::size_t sample, std::span<float> batch, std::size_t row) const {
  std::ranges::transform(std::span(pixels_).subspan(sample * kPixels, kPixels),
                         batch.subspan(row * kPixels).begin(),
                         [](float pixel) { return (pixel / 255 - kMean) / kDeviation; });
}

}  // namespace mnist
