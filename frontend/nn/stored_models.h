#pragma once

#include <string>
#include <string_view>

#include "abele/tensor_file.h"

// What a module must know of the checkpoints and exports that hold its arrays among others.
namespace abele::nn::detail {

/// An optimizer's state lies in a module of this name.
inline constexpr std::string_view kOptimizerName = "__optimizer__";
inline constexpr std::string_view kChecksumKey = "abele.checkpoint_checksum";

/// Whether a tensor of that name is no model's.
bool is_reserved(std::string_view name);

/// The CRC-32 of all else in the file, as 8 hexadecimal digits.
std::string checksum_of(const TensorFile& file);
/// Throws ValueError if the file has a checksum that its contents contradict.
void verify_checksum(const TensorFile& file);

}  // namespace abele::nn::detail
