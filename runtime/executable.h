#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "abele/export.h"
#include "runtime/custom/op.h"
#include "runtime/print.h"
#include "runtime/replicas/collective.h"
#include "runtime/signature.h"

// An executable as plain structs, so that a step touches no Protobuf. format/executable.proto says
// what the fields mean.
namespace abele::runtime {

struct Target {
  std::string architecture;
  std::string name;
  std::vector<std::string> features;
};

/// A code unit that is not loaded.
struct CodeImage {
  std::string code;
  bool on_demand;
  std::vector<std::string> symbols;
};

struct Kernel {
  std::uint32_t code_unit;
  /// A position in that unit's symbols.
  std::size_t symbol;
};

struct Buffer {
  enum class Place : std::uint8_t { frame, slot, variable };

  Place place;
  /// The offset in the frame, or the number of the slot or variable.
  std::int64_t position;
  std::int64_t bytes;
};

struct IndexCheck {
  std::string subject;
  std::string location;
  std::int64_t lowest;
  std::int64_t bound;
  bool is_unsigned;
};

struct Launch {
  Kernel kernel;
  std::vector<Buffer> buffers;
  std::size_t input_count;
  std::int64_t tasks;
  std::uint32_t threads_per_task;
  /// No more than `tasks`.
  std::int64_t max_threads;
  std::vector<IndexCheck> checks;
};

struct MatmulShape {
  std::int64_t batch;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  bool transpose_lhs;
  bool transpose_rhs;

  auto operator<=>(const MatmulShape&) const = default;
};

/// A matmul with more freedom, for a GPU. No size is zero.
struct StridedMatmulShape {
  struct Matrices {
    DType dtype;
    std::int64_t offset;
    std::int64_t row_stride;
    std::int64_t batch_stride;

    auto operator<=>(const Matrices&) const = default;
  };
  enum class Epilogue : std::uint8_t { none, bias, addend };

  MatmulShape sizes;
  Matrices lhs;
  Matrices rhs;
  DType result;
  Epilogue epilogue;

  auto operator<=>(const StridedMatmulShape&) const = default;
};

/// No size is zero.
struct ConvolutionShape {
  enum class Result : std::uint8_t { output, input, weights };

  Result result;
  Shape input;
  Shape weights;
  Shape output;
  Shape strides;
  Shape dilations;
  Shape pad_low;
  std::int64_t groups;
  DType dtype;

  auto operator<=>(const ConvolutionShape&) const = default;
};

using LibraryShape = std::variant<MatmulShape, StridedMatmulShape, ConvolutionShape>;

/// Such as "a matmul of [1, 2, 3] by [1, 3, 4]".
ABELE_API std::string describe(const LibraryShape& shape);

/// A matmul or a convolution. The operands of the latter are (input, weights), (output, weights) or
/// (input, output).
struct LibraryCall {
  /// A position in `Executable::library_shapes`.
  std::size_t shape;
  /// The two operands, what an epilogue adds if there is one, and the result.
  std::vector<Buffer> buffers;
};

struct CustomCall {
  /// A position in `Executable::custom_ops`.
  std::size_t op;
  /// The inputs, then the outputs.
  std::vector<Buffer> buffers;
};

struct Copy {
  Buffer source;
  Buffer destination;
  std::int64_t bytes;
};

struct RemoteCopy {
  std::uint32_t variable;
  Buffer offset;
  /// Its bound is the number of entries.
  IndexCheck check;
  Buffer buffer;
  std::int64_t bytes;
  bool stores;
};

struct CollectiveCall {
  Collective collective;
  Topic topic;
  std::vector<Buffer> buffers;
};

struct LoadCode {
  std::uint32_t unit;
};

struct ReleaseCode {
  std::uint32_t unit;
};

struct Receive {
  std::uint32_t stream;
  /// A slot to point at the element, or a buffer to copy it to.
  std::variant<std::uint32_t, Buffer> place;
};

struct Send {
  std::uint32_t stream;
  Buffer source;
};

struct Call {
  std::uint32_t function;
  std::vector<Buffer> parameters;
  std::int64_t frame_offset;
};

struct ParallelCall {
  Call first;
  std::int64_t shares;
  std::vector<std::int64_t> strides;
};

struct Print {
  Buffer source;
  TensorType type;
  std::string title;
  PrintStyle style;
};

struct Work {
  struct Fused {
    std::string ops;
    std::string location;
  };

  std::string name;
  std::string kind;
  std::string location;
  double flops;
  double bytes;
  std::vector<TensorType> inputs;
  std::vector<TensorType> results;
  std::vector<Fused> fused;
  std::vector<std::string> refusals;
};

struct Command;

struct Loop {
  std::int64_t count;
  std::vector<Command> body;
  std::optional<Buffer> guard;
};

struct Branch {
  Buffer condition;
  std::vector<Command> if_true;
  std::vector<Command> if_false;
};

struct Command {
  std::variant<Launch, LibraryCall, CustomCall, Copy, RemoteCopy, CollectiveCall, LoadCode,
               ReleaseCode, Receive, Send, Print, Call, ParallelCall, Loop, Branch>
      kind;
  std::string location;
  /// A position in `Executable::works`.
  std::optional<std::uint32_t> work;
};

struct Function {
  std::string name;
  std::int64_t frame_bytes = 0;
  std::size_t parameter_count = 0;
  std::size_t slot_count = 0;
  /// Its own slots and those of its deepest chain of callees.
  std::size_t slots_with_callees = 0;
  /// Whether it or a callee has work that may be spread over threads.
  bool parallel = false;
  /// Whether it touches nothing but its buffers, and cannot fail, so that any thread may run it.
  bool self_contained = true;
  /// The code units of its own launches.
  std::set<std::uint32_t> code_units;
  std::vector<Command> commands;
};

struct Executable {
  Signature signature;
  Target target;
  std::vector<CodeImage> code_units;
  std::vector<Function> functions;
  /// The function of each program in the signature.
  std::vector<std::uint32_t> entry_points;
  /// Distinct, so that a library prepares each once.
  std::vector<LibraryShape> library_shapes;
  std::vector<CustomOp> custom_ops;
  /// Apart from the commands, so that a step keeps them out of its cache.
  std::vector<Work> works;
  std::int64_t scratch_bytes = 0;
  bool allow_tf32 = false;
  /// The most buffers that one command takes.
  std::size_t widest_command = 0;
  std::size_t most_slots_in_share = 0;
  /// The number of launches, library calls and custom calls.
  std::int64_t kernel_commands = 0;
};

/// Decodes a serialised `format::Executable`. Throws ValueError if it has another version, or if
/// an index, offset or size is out of place. Its machine code is taken on trust.
ABELE_API Executable parse_executable(std::string_view bytes);

}  // namespace abele::runtime
