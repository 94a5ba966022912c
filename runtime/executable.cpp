#include "runtime/executable.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "runtime/decode.h"
#include "runtime/fail.h"
#include "runtime/format/executable.pb.h"

namespace abele::runtime {
namespace {

template <typename Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

/// What the commands refer to by number, and `Executable` has no need of.
struct Tables {
  std::vector<Kernel> kernels;
  std::vector<std::shared_ptr<const Grouping>> groupings;
  std::map<LibraryShape, std::size_t> shape_numbers;
};

/// Decodes one function, given the tables of `executable` and the functions before it.
class FunctionDecoder {
 public:
  FunctionDecoder(Executable& executable, Tables& tables)
      : executable_(executable), tables_(tables) {}

  Function decode(const format::Function& message) && {
    function_.name = message.name();
    function_.frame_bytes = byte_count(message.frame_bytes(), "a frame");
    function_.parameter_count = message.parameter_count();
    function_.slot_count = function_.slots_with_callees = message.slot_count();
    require(function_.parameter_count <= function_.slot_count, "function '", message.name(),
            "' has more parameters than slots");
    function_.commands = decode(message.commands());
    return std::move(function_);
  }

 private:
  std::vector<Command> decode(const Repeated<format::Command>& messages) {
    std::vector<Command> commands;
    commands.reserve(messages.size());
    for (const format::Command& message : messages) {
      commands.push_back({decode(message), message.location()});
      function_.self_contained &= message.has_loop() || message.has_copy() ||
                                  (message.has_launch() && message.launch().checks().empty());
      if (message.has_work()) {
        commands.back().work = executable_.works.size();
        executable_.works.push_back(decode_work(message));
      }
    }
    return commands;
  }

  decltype(Command::kind) decode(const format::Command& message) {
    switch (message.kind_case()) {
      case format::Command::kLaunch: return decode(message.launch());
      case format::Command::kMatmul: return decode(message.matmul());
      case format::Command::kCustomCall: return decode(message.custom_call(), message.location());
      case format::Command::kCopy: return decode(message.copy());
      case format::Command::kRemoteCopy: return decode(message.remote_copy(), message.location());
      case format::Command::kCollective: return decode(message.collective());
      case format::Command::kLoadCode: return LoadCode{on_demand_unit(message.load_code())};
      case format::Command::kReleaseCode:
        return ReleaseCode{on_demand_unit(message.release_code())};
      case format::Command::kReceive: return decode(message.receive());
      case format::Command::kSend: return decode(message.send());
      case format::Command::kCall: return decode(message.call());
      case format::Command::kParallelCall: return decode(message.parallel_call());
      case format::Command::kBranch: return decode(message.branch());
      case format::Command::kConvolution: return decode(message.convolution());
      case format::Command::kPrint: return decode(message.print());
      default: require(message.has_loop(), "a command is of no known kind");
    }
    return decode(message.loop());
  }

  Loop decode(const format::Loop& message) {
    std::optional<Buffer> guard;
    if (message.has_guard()) guard = decode(message.guard(), 1);
    return {non_negative(message.count(), "a trip count"), decode_optional(message.body()), guard};
  }

  Branch decode(const format::Branch& message) {
    return {decode(message.condition(), 1), decode_optional(message.if_true()),
            decode_optional(message.if_false())};
  }

  /// For commands that may not run, so that those after them cannot count on the slots they fill.
  std::vector<Command> decode_optional(const Repeated<format::Command>& messages) {
    const std::size_t filled_before = filled_slots_.size();
    std::vector<Command> commands = decode(messages);
    for (; filled_slots_.size() > filled_before; filled_slots_.pop_back()) {
      received_bytes_.erase(filled_slots_.back());
    }
    return commands;
  }

  Launch decode(const format::Launch& message) {
    Launch launch{
        .kernel = tables_.kernels[index_below(tables_.kernels.size(), message.kernel(), "kernel")],
        .buffers = decode(message.buffers()),
        .input_count = message.input_count(),
        .tasks = non_negative(message.tasks(), "a task count"),
        .threads_per_task = message.threads_per_task(),
        .max_threads = std::min(message.max_threads(), message.tasks()),
    };
    require(message.max_threads() >= 1, "a thread count is ", message.max_threads());
    for (const format::IndexCheck& check : message.checks()) {
      launch.checks.push_back(
          {check.subject(), check.location(), check.lowest(), check.bound(), check.is_unsigned()});
    }
    function_.parallel |= launch.max_threads > 1;
    function_.code_units.insert(launch.kernel.code_unit);
    executable_.widest_command = std::max(executable_.widest_command, launch.buffers.size());
    ++executable_.kernel_commands;
    return launch;
  }

  LibraryCall decode(const format::Matmul& message) {
    const MatmulShape shape{
        message.batch(),        message.m(), message.n(), message.k(), message.transpose_lhs(),
        message.transpose_rhs()};
    if (message.has_lhs_matrices()) return decode(message, decode_shape(message, shape));
    return add_library_call(
        shape, {decode(message.lhs(), array_bytes(float32, {shape.batch, shape.m, shape.k})),
                decode(message.rhs(), array_bytes(float32, {shape.batch, shape.k, shape.n})),
                decode(message.result(), array_bytes(float32, {shape.batch, shape.m, shape.n}))});
  }

  LibraryCall decode(const format::Matmul& message, const StridedMatmulShape& shape) {
    const auto [batch, m, n, k, transpose_lhs, transpose_rhs] = shape.sizes;
    const std::int64_t result_bytes = array_bytes(shape.result, {batch, m, n});
    std::vector buffers{decode(message.lhs(), reach_of(shape.lhs, batch, m, k, transpose_lhs)),
                        decode(message.rhs(), reach_of(shape.rhs, batch, k, n, transpose_rhs))};
    if (message.has_bias()) buffers.push_back(decode(message.bias(), result_bytes / (batch * m)));
    if (message.has_addend()) buffers.push_back(decode(message.addend(), result_bytes));
    buffers.push_back(decode(message.result(), result_bytes));
    return add_library_call(shape, std::move(buffers));
  }

  LibraryCall decode(const format::Convolution& message) {
    const ConvolutionShape shape = decode_shape(message);
    const Buffer x = decode(message.input(), array_bytes(shape.dtype, shape.input));
    const Buffer w = decode(message.weights(), array_bytes(shape.dtype, shape.weights));
    const Buffer y = decode(message.output(), array_bytes(shape.dtype, shape.output));
    if (shape.result == ConvolutionShape::Result::input) return add_library_call(shape, {y, w, x});
    if (shape.result == ConvolutionShape::Result::weights)
      return add_library_call(shape, {x, y, w});
    return add_library_call(shape, {x, w, y});
  }

  LibraryCall add_library_call(const LibraryShape& shape, std::vector<Buffer> buffers) {
    const auto [entry, is_new] = tables_.shape_numbers.emplace(shape, tables_.shape_numbers.size());
    if (is_new) executable_.library_shapes.push_back(shape);
    function_.parallel = true;
    ++executable_.kernel_commands;
    executable_.widest_command = std::max(executable_.widest_command, buffers.size());
    return {entry->second, std::move(buffers)};
  }

  CustomCall decode(const format::CustomCall& message, const std::string& location) {
    const CustomOp& op = executable_.custom_ops.emplace_back(decode_custom_op(message, location));
    require(message.buffers_size() == message.inputs_size() + message.outputs_size(), "a call of '",
            op.kernel, "' has ", message.buffers_size(), " buffers");
    std::vector<Buffer> buffers;
    const auto add = [&](const TensorType& type) {
      buffers.push_back(decode(message.buffers(buffers.size()), type.bytes()));
    };
    std::ranges::for_each(op.inputs, add);
    std::ranges::for_each(op.outputs, add);
    ++executable_.kernel_commands;
    executable_.widest_command = std::max(executable_.widest_command, buffers.size());
    return {executable_.custom_ops.size() - 1, std::move(buffers)};
  }

  Print decode(const format::Print& message) const {
    const TensorType type = decode_type(message.type());
    return {decode(message.source(), type.bytes()), type, message.title(),
            decode_print_style(message.style())};
  }

  Copy decode(const format::Copy& message) const {
    const std::int64_t bytes = byte_count(message.bytes(), "a copy");
    return {decode(message.source(), bytes), decode(message.destination(), bytes), bytes};
  }

  RemoteCopy decode(const format::RemoteCopy& message, const std::string& location) const {
    const Signature::Variable& variable = variable_at(message.variable());
    require(variable.remote, "'", variable.name, "' is not remote");
    return {.variable = message.variable(),
            .offset = decode(message.offset(), sizeof(std::int64_t)),
            .check = {message.stores() ? "remote_store: offset" : "remote_load: offset", location,
                      0, variable.entries(), message.offset_is_unsigned()},
            .buffer = decode(message.buffer(), variable.entry_bytes()),
            .bytes = variable.entry_bytes(),
            .stores = message.stores()};
  }

  CollectiveCall decode(const format::Collective& message) {
    const Collective collective = decode_collective(
        message,
        tables_.groupings[index_below(tables_.groupings.size(), message.grouping(), "grouping")]);
    const int inputs = message.inputs_size();
    require(message.buffers_size() == 2 * inputs, "a collective of ", inputs, " inputs has ",
            message.buffers_size(), " buffers");
    std::vector<Buffer> buffers(message.buffers_size());
    for (int i = 0; i < inputs; ++i) {
      buffers[i] = decode(message.buffers(i), collective.inputs[i].bytes());
      buffers[inputs + i] = decode(message.buffers(inputs + i), collective.result_bytes(i));
    }
    executable_.widest_command = std::max(executable_.widest_command, buffers.size());
    return {collective, collective.topic(), std::move(buffers)};
  }

  std::uint32_t on_demand_unit(std::uint32_t unit) const {
    const std::vector<CodeImage>& units = executable_.code_units;
    require(units[index_below(units.size(), unit, "code unit")].on_demand, "code unit ", unit,
            " is always loaded");
    return unit;
  }

  Receive decode(const format::Receive& message) {
    if (message.has_destination()) {
      return {message.stream(),
              decode(message.destination(), element_bytes(message.stream(), /*is_input=*/true))};
    }
    const std::uint32_t slot = index_below(function_.slot_count, message.slot(), "slot");
    if (!received_bytes_.contains(slot)) filled_slots_.push_back(slot);
    received_bytes_[slot] = element_bytes(message.stream(), /*is_input=*/true);
    return {message.stream(), slot};
  }

  Send decode(const format::Send& message) const {
    return {message.stream(),
            decode(message.source(), element_bytes(message.stream(), /*is_input=*/false))};
  }

  Call decode(const format::Call& message) {
    const std::vector<Function>& earlier = executable_.functions;
    const Function& callee = earlier[index_below(earlier.size(), message.function(), "callee")];
    require(std::cmp_equal(message.parameters_size(), callee.parameter_count), "a call passes ",
            message.parameters_size(), " parameters to a function of ", callee.parameter_count);
    require_in_frame(message.frame_offset(), callee.frame_bytes);
    function_.parallel |= callee.parallel;
    function_.slots_with_callees =
        std::max(function_.slots_with_callees, function_.slot_count + callee.slots_with_callees);
    return {message.function(), decode(message.parameters()), message.frame_offset()};
  }

  ParallelCall decode(const format::ParallelCall& message) {
    ParallelCall call{decode(message.first()),
                      message.shares(),
                      {message.strides().begin(), message.strides().end()}};
    const Function& callee = executable_.functions[call.first.function];
    require(callee.self_contained, "function '", callee.name, "' cannot be run in shares");
    require(call.shares >= 1, "a share count is ", call.shares);
    require(call.strides.size() == call.first.parameters.size(), "a call has ", call.strides.size(),
            " strides for ", call.first.parameters.size(), " parameters");
    require_in_frame(call.first.frame_offset,
                     array_bytes(uint8, {call.shares, callee.frame_bytes}));
    for (int i = 0; i < message.strides_size(); ++i) {
      decode(message.first().parameters(i), array_bytes(uint8, {call.shares, message.strides(i)}));
    }
    function_.parallel = true;
    executable_.most_slots_in_share = std::max(executable_.most_slots_in_share, callee.slot_count);
    return call;
  }

  // Only the code that takes these buffers knows whether their sizes are enough.
  std::vector<Buffer> decode(const Repeated<format::Buffer>& messages) const {
    std::vector<Buffer> buffers;
    buffers.reserve(messages.size());
    for (const format::Buffer& message : messages) buffers.push_back(decode(message, 0));
    return buffers;
  }

  Buffer decode(const format::Buffer& message, std::int64_t needed) const {
    const std::int64_t bytes = std::max(needed, byte_count(message.bytes(), "a buffer"));
    if (message.has_frame_offset()) {
      require_in_frame(message.frame_offset(), bytes);
      return {Buffer::Place::frame, message.frame_offset(), bytes};
    }
    if (message.has_slot()) {
      const std::uint32_t slot = index_below(function_.slot_count, message.slot(), "slot");
      if (slot >= function_.parameter_count) {
        const auto received = received_bytes_.find(slot);
        require(received != received_bytes_.end(), "slot ", slot, " is used before it is filled");
        require(bytes <= received->second, bytes, " bytes do not fit slot ", slot);
      }
      return {Buffer::Place::slot, slot, bytes};
    }
    require(message.has_variable(), "a buffer has no place");
    const Signature::Variable& variable = variable_at(message.variable());
    require(!variable.remote, "'", variable.name, "' is remote");
    require(bytes <= variable.type.bytes(), bytes, " bytes do not fit '", variable.name, "'");
    return {Buffer::Place::variable, message.variable(), bytes};
  }

  const Signature::Variable& variable_at(std::uint32_t index) const {
    const auto& variables = executable_.signature.variables;
    return variables[index_below(variables.size(), index, "variable")];
  }

  void require_in_frame(std::int64_t offset, std::int64_t bytes) const {
    require(offset >= 0 && offset <= function_.frame_bytes - bytes, bytes, " bytes at offset ",
            offset, " lie outside a frame of ", function_.frame_bytes);
  }

  std::int64_t element_bytes(std::uint32_t index, bool is_input) const {
    const auto& streams = executable_.signature.streams;
    const auto& stream = streams[index_below(streams.size(), index, "stream")];
    require(stream.is_input == is_input, "stream '", stream.name, "' is used the wrong way round");
    return stream.type.bytes();
  }

  Executable& executable_;
  Tables& tables_;
  Function function_;
  std::map<std::uint32_t, std::int64_t> received_bytes_;
  /// The keys of that map, oldest first.
  std::vector<std::uint32_t> filled_slots_;
};

}  // namespace

std::string describe(const LibraryShape& shape) {
  if (const auto* convolution = std::get_if<ConvolutionShape>(&shape)) {
    return "a convolution of " + to_string(convolution->input) + " by " +
           to_string(convolution->weights);
  }
  const auto* strided = std::get_if<StridedMatmulShape>(&shape);
  const MatmulShape& sizes = strided != nullptr ? strided->sizes : std::get<MatmulShape>(shape);
  return "a matmul of " + to_string({sizes.batch, sizes.m, sizes.k}) + " by " +
         to_string({sizes.batch, sizes.k, sizes.n});
}

Executable parse_executable(std::string_view bytes) {
  format::Executable message;
  require(bytes.size() <= std::numeric_limits<int>::max() &&
              message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())),
          "it cannot be parsed");
  if (message.format_version() != format::FORMAT_VERSION_1) {
    fail<ValueError>("the executable has format version ", message.format_version(),
                     ", but this runtime reads version ", format::FORMAT_VERSION_1);
  }

  const format::Target& target = message.target();
  Executable executable{
      .signature = decode_signature(message),
      .target = {target.architecture(),
                 target.name(),
                 {target.features().begin(), target.features().end()}},
      .scratch_bytes = byte_count(message.scratch_bytes(), "the scratch memory"),
      .allow_tf32 = message.allow_tf32(),
  };
  for (format::CodeUnit& unit : *message.mutable_code_units()) {
    executable.code_units.push_back({std::move(*unit.mutable_code()), unit.on_demand()});
  }
  Tables tables;
  for (const format::Kernel& kernel : message.kernels()) {
    const auto unit = index_below(executable.code_units.size(), kernel.code_unit(), "code unit");
    std::vector<std::string>& symbols = executable.code_units[unit].symbols;
    tables.kernels.push_back({unit, symbols.size()});
    symbols.push_back(kernel.symbol());
  }
  for (const format::Grouping& grouping : message.groupings()) {
    tables.groupings.push_back(decode_grouping(grouping, executable.signature.replication.total));
  }
  for (const format::Function& function : message.functions()) {
    // Each slot takes a byte somewhere to fill, which bounds the memory that slots can claim.
    require(function.slot_count() <= bytes.size(), "function '", function.name(), "' has ",
            function.slot_count(), " slots");
    executable.functions.push_back(FunctionDecoder(executable, tables).decode(function));
  }
  for (const format::Program& program : message.programs()) {
    const auto entry = index_below(executable.functions.size(), program.function(), "function");
    require(executable.functions[entry].parameter_count == 0, "program '", program.name(),
            "' has parameters");
    executable.entry_points.push_back(entry);
  }
  return executable;
}

}  // namespace abele::runtime
