#pragma once

#include <cstdint>
#include <fstream>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

#include "abele/host_array.h"
#include "runtime/cpu/device.h"
#include "runtime/executor.h"
#include "runtime/format/executable.pb.h"

// Executables that are written by hand, to test the runtime without the compiler.
namespace abele::test {

/// Those of kernels.cpp.
enum KernelNumber : std::uint8_t { kAdd, kCheck, kRangeStart, kCountCalls };

inline format::Buffer frame(std::int64_t offset) {
  format::Buffer buffer;
  buffer.set_frame_offset(offset);
  return buffer;
}

inline format::Buffer slot(std::uint32_t number) {
  format::Buffer buffer;
  buffer.set_slot(number);
  return buffer;
}

inline format::Buffer variable(std::uint32_t number) {
  format::Buffer buffer;
  buffer.set_variable(number);
  return buffer;
}

/// Appends commands to a function or a loop.
class Commands {
 public:
  explicit Commands(google::protobuf::RepeatedPtrField<format::Command>* list) : list_(list) {}

  format::Command& add() { return *list_->Add(); }

  format::Launch& launch(KernelNumber kernel, std::initializer_list<format::Buffer> buffers,
                         std::int64_t tasks, std::int64_t max_threads = 1) {
    format::Launch& launch = *add().mutable_launch();
    launch.set_kernel(kernel);
    launch.mutable_buffers()->Add(buffers.begin(), buffers.end());
    launch.set_tasks(tasks);
    launch.set_max_threads(max_threads);
    return launch;
  }

  void copy(const format::Buffer& source, const format::Buffer& destination, std::int64_t bytes) {
    format::Copy& copy = *add().mutable_copy();
    *copy.mutable_source() = source;
    *copy.mutable_destination() = destination;
    copy.set_bytes(bytes);
  }

  void receive(std::uint32_t stream, std::uint32_t slot) {
    format::Receive& receive = *add().mutable_receive();
    receive.set_stream(stream);
    receive.set_slot(slot);
  }

  void send(std::uint32_t stream, const format::Buffer& source) {
    format::Send& send = *add().mutable_send();
    send.set_stream(stream);
    *send.mutable_source() = source;
  }

  void call(std::uint32_t function, std::initializer_list<format::Buffer> parameters,
            std::int64_t frame_offset) {
    format::Call& call = *add().mutable_call();
    call.set_function(function);
    call.mutable_parameters()->Add(parameters.begin(), parameters.end());
    call.set_frame_offset(frame_offset);
  }

  Commands loop(std::int64_t count) {
    format::Loop& loop = *add().mutable_loop();
    loop.set_count(count);
    return Commands(loop.mutable_body());
  }

 private:
  google::protobuf::RepeatedPtrField<format::Command>* list_;
};

/// An executable with one program, which uses every stream and starts in the last function.
struct HandBuilt {
  explicit HandBuilt(std::int64_t num_host_transfers = 1) {
    message.set_format_version(format::FORMAT_VERSION_1);
    message.set_num_host_transfers(num_host_transfers);
    message.set_scratch_bytes(4);
    message.mutable_target()->set_architecture(ABELE_ARCHITECTURE);
    message.mutable_target()->set_name("test");
    message.add_programs()->set_name("main");
    std::ifstream code(ABELE_TEST_KERNELS, std::ios::binary);
    message.add_code_units()->set_code(std::string(std::istreambuf_iterator(code), {}));
    for (const char* symbol : {"add", "check", "range_start", "count_calls"}) {
      message.add_kernels()->set_symbol(symbol);
    }
  }

  std::uint32_t input(const Shape& shape, DType dtype = int32) {
    return stream(shape, dtype, format::Stream::HOST_TO_DEVICE);
  }

  std::uint32_t output(const Shape& shape, DType dtype = int32) {
    return stream(shape, dtype, format::Stream::DEVICE_TO_HOST);
  }

  format::Buffer add_variable(const Shape& shape) {
    describe(*message.add_variables()->mutable_type(), shape, int32);
    return variable(message.variables_size() - 1);
  }

  Commands function(std::int64_t frame_bytes, std::uint32_t slots, std::uint32_t parameters = 0) {
    message.mutable_programs(0)->set_function(message.functions_size());
    format::Function& function = *message.add_functions();
    function.set_frame_bytes(frame_bytes);
    function.set_slot_count(slots);
    function.set_parameter_count(parameters);
    return Commands(function.mutable_commands());
  }

  format::Executable message;

 private:
  static void describe(format::TensorType& type, const Shape& shape, DType dtype) {
    type.set_dtype(static_cast<std::uint32_t>(dtype));
    type.mutable_shape()->Add(shape.begin(), shape.end());
  }

  std::uint32_t stream(const Shape& shape, DType dtype, format::Stream::Direction direction) {
    const std::uint32_t number = message.streams_size();
    format::Stream& stream = *message.add_streams();
    stream.set_name("s" + std::to_string(number));
    stream.set_direction(direction);
    describe(*stream.mutable_type(), shape, dtype);
    message.mutable_programs(0)->add_streams(number);
    return number;
  }
};

/// A hand-built executable, ready to run. Its variables start as zeros.
struct Loaded {
  explicit Loaded(const HandBuilt& built, int threads = 1)
      : device(runtime::cpu::create_device(threads)),
        executable(runtime::parse_executable(built.message.SerializeAsString())),
        variables(*device, executable.signature.variables),
        code(*device, executable),
        executor(code, variables) {}

  /// Takes an array for each stream, in order.
  void run(const std::vector<HostView>& arrays) {
    std::vector<runtime::StreamArgument> arguments;
    arguments.reserve(arrays.size());
    for (std::uint32_t i = 0; i < arrays.size(); ++i) arguments.push_back({i, &arrays[i]});
    runtime::Transfers transfers(executable.signature, 0, arguments);
    const std::stop_token token;
    const std::function<bool()> poll;
    runtime::StopCheck stop(token, poll);
    transfers.begin();
    crew.run([&](const runtime::Replica& replica) { executor.run(0, transfers, replica); }, stop);
    transfers.end();
  }

  std::unique_ptr<runtime::Device> device;
  runtime::Executable executable;
  runtime::VariableStore variables;
  runtime::CodeLoader code;
  runtime::Executor executor;
  runtime::World world;
  runtime::Crew crew{world};
};

}  // namespace abele::test
