#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "abele/host_array.h"
#include "dataset.h"

namespace mnist {

/// A whole set: a row of normalised pixels for each sample, and the labels.
struct Arrays {
  Arrays(const std::filesystem::path& folder, const std::string& name) {
    const Dataset dataset(folder, name, 1, std::nullopt);
    pixels.resize(dataset.size() * kPixels);
    for (std::size_t sample = 0; sample < dataset.size(); ++sample) {
      dataset.copy_image(sample, pixels, sample);
      labels.push_back(dataset.label(sample));
    }
  }

  std::vector<abele::HostView> views() const {
    return {{pixels, {std::ssize(labels), kPixels}}, labels};
  }

  std::vector<float> pixels;
  std::vector<std::int32_t> labels;
};

}  // namespace mnist
