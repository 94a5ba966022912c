#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "abele/host_array.h"
#include "abele/tensor_file.h"
#include "runtime/session/engine.h"
#include "runtime/session/manifest.h"

// An export is a safetensors file with the variables, the constants and a `format::Export`.
namespace abele::detail {

/// What this release writes, and the newest that it reads.
inline constexpr int kExportVersion = 1;

inline constexpr std::string_view kVersionKey = "abele.format_version";
inline constexpr std::string_view kReleaseKey = "abele.release";
inline constexpr std::string_view kChecksumKey = "abele.checksum";
/// The names of all tensors but the variables begin so.
inline constexpr std::string_view kOwnPrefix = "__abele__/";
inline constexpr std::string_view kProgramTensor = "__abele__/program";

/// CRC-32, as zlib has it.
std::uint32_t checksum_of(std::span<const std::byte> bytes, std::uint32_t so_far = 0);
/// Of a row-major array.
std::uint32_t checksum_of(const HostView& array, std::uint32_t so_far = 0);
/// What stands under kChecksumKey. It covers the other tensors too, whose own are in `program`.
std::string file_checksum(std::string_view release, const HostView& program);

/// `values` are those of the manifest's data, as they are read. The result points into them.
TensorFile encode_export(const Compiled& compiled, const Manifest& manifest,
                         std::span<const HostView> values);

struct DecodedExport {
  Compiled compiled;
  /// It has all replicas in one process.
  Manifest manifest;
};

/// Checks all of `file`, and runs none of its code. Throws ValueError with the cause.
DecodedExport decode_export(TensorFile file);

}  // namespace abele::detail
