#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "abele/host_array.h"

// NumPy's .npy format, versions 1 to 3.
namespace abele::runner {

/// Throws ValueError with the cause. NumPy saves the dtypes of ml_dtypes as raw bytes with no name,
/// so such elements are taken for `expected` if that is what NumPy writes for it.
HostArray parse_npy(std::span<const std::byte> contents, std::optional<DType> expected = {});

/// What precedes the elements of a row-major array.
std::string npy_header(DType dtype, const Shape& shape);

}  // namespace abele::runner
