#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

namespace abele::ops {

struct PrintOptions {
  /// By default "print_" and the tensor's name. The gradient's title adds "_gradient".
  std::optional<std::string> title;
  bool print_self = true;
  bool print_gradient = false;
  /// A tensor with more elements shows only `edge_items` at each end of each axis. 0 shows all.
  std::int64_t summarise_threshold = 1000;
  std::int64_t edge_items = 3;
  /// 0 never wraps.
  std::int64_t max_line_width = 75;
  std::int64_t digits = 8;
  /// "auto", "fixed", "scientific" or "none".
  std::string float_format = "auto";
  /// One character each.
  std::string separator = " ";
  std::string open_bracket = "[";
  std::string close_bracket = "]";
};

/// Gives the value of `t`, and writes it to file descriptor 2 each time the graph runs.
ABELE_API Tensor print_tensor(const Tensor& t, const PrintOptions& options = {},
                              Location where = {});

}  // namespace abele::ops
