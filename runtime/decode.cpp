#include "runtime/decode.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "runtime/replicas/combine.h"

namespace abele::runtime {
namespace {

/// Beyond any address space, yet small enough that sums and roundings of sizes cannot overflow.
constexpr std::int64_t kMaxBytes = std::int64_t{1} << 52;

DType decode_dtype(std::uint32_t number) {
  const auto dtypes = all_dtypes();
  const auto dtype =
      std::ranges::find(dtypes, number, [](DType known) { return static_cast<unsigned>(known); });
  require(dtype != dtypes.end(), "no dtype has the number ", number);
  return *dtype;
}

CustomOp::Attribute decode_value(const format::CustomCall::Attribute& message) {
  const auto list = [](const auto& field) { return std::vector(field.begin(), field.end()); };
  if (message.has_integers()) return list(message.integers().values());
  if (message.has_reals()) return list(message.reals().values());
  require(message.has_text(), "the attribute '", message.name(), "' has no value");
  return message.text();
}

}  // namespace

std::uint32_t index_below(std::size_t count, std::uint32_t index, std::string_view what) {
  require(index < count, what, " ", index, " is outside [0, ", count, ")");
  return index;
}

std::int64_t non_negative(std::int64_t value, std::string_view what) {
  require(value >= 0, what, " is ", value);
  return value;
}

std::int64_t byte_count(std::int64_t bytes, std::string_view what) {
  if (bytes > kMaxBytes) fail<MemoryError>(what, " is too large: ", bytes, " bytes");
  return non_negative(bytes, what);
}

std::int64_t array_bytes(DType dtype, const Shape& shape) {
  auto bytes = static_cast<std::int64_t>(size_of(dtype));
  for (const std::int64_t size : shape) {
    require(size >= 0 && !__builtin_mul_overflow(bytes, size, &bytes), "an array is ",
            to_string(dtype, shape));
  }
  return byte_count(bytes, "an array");
}

TensorType decode_type(const format::TensorType& message) {
  TensorType type{decode_dtype(message.dtype()), {message.shape().begin(), message.shape().end()}};
  array_bytes(type.dtype, type.shape);
  return type;
}

Signature decode_signature(const format::Executable& message) {
  Signature signature{.num_host_transfers = message.num_host_transfers()};
  require(signature.num_host_transfers >= 1, "num_host_transfers is ",
          signature.num_host_transfers);
  require(message.replicas() >= 0 && message.replicas() <= Replication::kMaxTotal, "it has ",
          message.replicas(), " replicas");
  signature.replication = {.total = std::max<std::int64_t>(message.replicas(), 1)};
  for (const format::Variable& variable : message.variables()) {
    const TensorType type = decode_type(variable.type());
    require(!variable.remote() || (!type.shape.empty() && type.shape.front() > 0), "'",
            variable.name(), "' has no entries");
    signature.variables.push_back({variable.name(), type, variable.constant(), variable.remote()});
  }
  for (const format::Stream& stream : message.streams()) {
    require(format::Stream::Direction_IsValid(stream.direction()), "stream '", stream.name(),
            "' has no direction");
    signature.streams.push_back({stream.name(), decode_type(stream.type()),
                                 stream.direction() == format::Stream::HOST_TO_DEVICE});
  }
  for (const format::Program& program : message.programs()) {
    std::vector<std::uint32_t> streams;
    for (const std::uint32_t stream : program.streams()) {
      streams.push_back(index_below(signature.streams.size(), stream, "stream"));
    }
    signature.programs.push_back({program.name(), std::move(streams), program.writes_variables()});
  }
  return signature;
}

Work decode_work(const format::Command& command) {
  const format::Work& message = command.work();
  Work work{message.name(), message.kind(), command.location(), message.flops(), message.bytes()};
  require(std::isfinite(work.flops + work.bytes), "the cost of '", work.name, "' is no number");
  std::ranges::transform(message.inputs(), std::back_inserter(work.inputs), decode_type);
  std::ranges::transform(message.results(), std::back_inserter(work.results), decode_type);
  for (const auto& fused : message.fused()) work.fused.push_back({fused.ops(), fused.location()});
  work.refusals.assign(message.refusals().begin(), message.refusals().end());
  return work;
}

ConvolutionShape decode_shape(const format::Convolution& message) {
  const auto numbers = [](const auto& field, int count, std::int64_t least) {
    require(field.size() == count, "a convolution lists ", field.size(), " sizes for ", count);
    for (const std::int64_t number : field) {
      require(number >= least && number <= kMaxBytes, "a convolution has the size ", number);
    }
    return Shape(field.begin(), field.end());
  };
  const int rank = message.input_shape_size();
  require(rank >= 3 && rank <= 5, "a convolution has rank ", rank);
  require(format::Convolution::Result_IsValid(message.result()), "a convolution has no result");
  ConvolutionShape shape{
      .result = static_cast<ConvolutionShape::Result>(message.result()),
      .input = numbers(message.input_shape(), rank, 1),
      .weights = numbers(message.weights_shape(), rank, 1),
      .output = numbers(message.output_shape(), rank, 1),
      .strides = numbers(message.strides(), rank - 2, 1),
      .dilations = numbers(message.dilations(), rank - 2, 1),
      .pad_low = numbers(message.pad_low(), rank - 2, 0),
      .groups = message.groups(),
      .dtype = message.dtype() == 0 ? float32 : decode_dtype(message.dtype()),
  };
  require(shape.groups >= 1 && shape.weights.front() % shape.groups == 0, "a convolution has ",
          shape.groups, " groups of ", shape.weights.front(), " filters");
  return shape;
}

StridedMatmulShape decode_shape(const format::Matmul& message, const MatmulShape& sizes) {
  require(std::min({sizes.batch, sizes.m, sizes.n, sizes.k}) >= 1, describe(sizes), " is empty");
  const auto matrices = [](const format::Matrices& field) {
    return StridedMatmulShape::Matrices{decode_dtype(field.dtype()), field.offset(),
                                        field.row_stride(), field.batch_stride()};
  };
  using Epilogue = StridedMatmulShape::Epilogue;
  const Epilogue epilogue = message.has_addend() ? Epilogue::addend : Epilogue::none;
  return {sizes, matrices(message.lhs_matrices()), matrices(message.rhs_matrices()),
          decode_dtype(message.result_dtype()), message.has_bias() ? Epilogue::bias : epilogue};
}

std::int64_t reach_of(const StridedMatmulShape::Matrices& matrices, std::int64_t batch,
                      std::int64_t rows, std::int64_t columns, bool transposed) {
  if (transposed) std::swap(rows, columns);
  const auto [dtype, offset, row_stride, batch_stride] = matrices;
  return array_bytes(dtype, {offset}) + array_bytes(dtype, {batch - 1, batch_stride}) +
         array_bytes(dtype, {rows - 1, row_stride}) + array_bytes(dtype, {columns});
}

CustomOp decode_custom_op(const format::CustomCall& message, const std::string& location) {
  require(!message.kernel().empty(), "a custom call names no kernel");
  CustomOp op{message.kernel(), location};
  std::ranges::transform(message.inputs(), std::back_inserter(op.inputs), decode_type);
  std::ranges::transform(message.outputs(), std::back_inserter(op.outputs), decode_type);
  for (const format::CustomCall::Attribute& attribute : message.attributes()) {
    const bool is_new = op.attributes.emplace(attribute.name(), decode_value(attribute)).second;
    require(is_new, "the attribute '", attribute.name(), "' is given twice");
  }
  return op;
}

std::shared_ptr<const Grouping> decode_grouping(const format::Grouping& message,
                                                std::int64_t replicas) {
  require(message.assignment_size() == replicas, "a grouping lists ", message.assignment_size(),
          " of ", replicas, " replicas");
  try {
    return std::make_shared<Grouping>(
        std::vector(message.assignment().begin(), message.assignment().end()));
  } catch (const ValueError& error) {
    fail<ValueError>("the executable is damaged: ", error.what());
  }
}

Collective decode_collective(const format::Collective& message,
                             std::shared_ptr<const Grouping> grouping) {
  using Kind = Collective::Kind;
  require(format::Collective::Kind_IsValid(message.kind()) &&
              format::Collective::Reduction_IsValid(message.reduction()),
          "a collective is of no known kind");
  const auto kind = static_cast<Kind>(message.kind());
  const std::int64_t size = grouping->group_size();
  Collective collective{kind, static_cast<Reduction>(message.reduction()), std::move(grouping)};
  collective.purpose = message.purpose();

  const auto is_member = [&](std::int64_t rank) { return rank >= 0 && rank < size; };
  require(message.routes_size() % 2 == 0 && std::ranges::all_of(message.routes(), is_member),
          "a collective's routes are not pairs of members");
  for (int i = 0; i < message.routes_size(); i += 2) {
    collective.routes.push_back({message.routes(i), message.routes(i + 1)});
  }

  require(kind == Kind::all_reduce || message.inputs_size() == (kind == Kind::barrier ? 0 : 1),
          "a collective has ", message.inputs_size(), " inputs");
  for (const format::TensorType& input : message.inputs()) {
    const TensorType& type = collective.inputs.emplace_back(decode_type(input));
    const bool has_rows = !type.shape.empty() && type.shape.front() == size;
    require((has_rows || (kind != Kind::reduce_scatter && kind != Kind::all_to_all)) &&
                (can_combine(type.dtype) || !collective.combines()),
            "a collective of ", size, " replicas cannot take ", to_string(type.dtype, type.shape));
    if (kind == Kind::all_gather) array_bytes(uint8, {size, type.bytes()});
  }
  return collective;
}

}  // namespace abele::runtime
