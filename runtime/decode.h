#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "runtime/executable.h"
#include "runtime/fail.h"
#include "runtime/format/executable.pb.h"

// Checks and converts the parts of an executable that mean the same wherever they stand. A damaged
// one is a ValueError, and one too large for any machine a MemoryError.
namespace abele::runtime {

template <typename... Parts>
void require(bool condition, const Parts&... problem) {
  if (!condition) fail<ValueError>("the executable is damaged: ", problem...);
}

// Each gives back the number that it has checked.
std::uint32_t index_below(std::size_t count, std::uint32_t index, std::string_view what);
std::int64_t non_negative(std::int64_t value, std::string_view what);
std::int64_t byte_count(std::int64_t bytes, std::string_view what);

std::int64_t array_bytes(DType dtype, const Shape& shape);

TensorType decode_type(const format::TensorType& message);
Signature decode_signature(const format::Executable& message);
Work decode_work(const format::Command& command);
ConvolutionShape decode_shape(const format::Convolution& message);
StridedMatmulShape decode_shape(const format::Matmul& message, const MatmulShape& sizes);
/// The bytes that its buffer needs. The sizes are those of the matrix after any transposing.
std::int64_t reach_of(const StridedMatmulShape::Matrices& matrices, std::int64_t batch,
                      std::int64_t rows, std::int64_t columns, bool transposed);
CustomOp decode_custom_op(const format::CustomCall& message, const std::string& location);
std::shared_ptr<const Grouping> decode_grouping(const format::Grouping& message,
                                                std::int64_t replicas);
Collective decode_collective(const format::Collective& message,
                             std::shared_ptr<const Grouping> grouping);

}  // namespace abele::runtime
