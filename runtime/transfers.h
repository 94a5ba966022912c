#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "abele/export.h"
#include "abele/host_array.h"
#include "runtime/signature.h"

namespace abele::runtime {

/// A host array for a stream. That of an output stream is a MutableHostView.
struct StreamArgument {
  std::uint32_t stream;
  const HostView* array;
};

/// Under lenient rules, which are PopXL's, a cursor wraps at the end of its array, and an input of
/// any dtype is converted, with integers wrapping.
enum class StreamRules : std::uint8_t { strict, lenient };

/// The host arrays of one program, and a cursor in each for every replica. It presents every stream
/// as aligned, row-major elements of the stream's dtype: in place where the array fits, or else
/// through a staging buffer. Only the constructor allocates.
class ABELE_API Transfers {
 public:
  /// Checks the arguments, whose memory must outlive it, as must `signature`.
  Transfers(const Signature& signature, std::size_t program,
            std::span<const StreamArgument> arguments, StreamRules rules = StreamRules::strict);

  /// Starts a run: rewinds the cursors and stages the inputs.
  void begin();
  /// The stream's next element, which stays valid for the run. An input's is only for reading.
  /// Strict rules throw RuntimeError if none is left; `location` is that of the op that asks.
  /// `replica` counts those of this process, each of which may ask from its own thread.
  std::span<std::byte> next(std::uint32_t stream, std::size_t replica,
                            std::string_view location = {});
  /// Ends a run: delivers the staged outputs. Elements that were not sent keep their values.
  void end();

 private:
  struct Channel {
    bool needed = false;
    bool bound = false;
    std::byte* elements = nullptr;
    std::int64_t element_bytes = 0;
    /// Null if the array is used in place.
    std::unique_ptr<HostArray> buffer;
  };

  /// One replica's elements. Both views have a transfer axis, even if its size is 1.
  struct Staging {
    std::uint32_t stream;
    std::size_t replica;
    MutableHostView host;
    MutableHostView staged;
    /// The part of an output to deliver.
    Shape sent;
  };

  void bind(const StreamArgument& argument, const Signature::Program& program);
  std::byte* stage(const StreamArgument& argument);
  /// The transfers of this run so far.
  std::int64_t& cursor(std::uint32_t stream, std::size_t replica) {
    return cursors_[replica * channels_.size() + stream];
  }

  const Signature& signature_;
  bool is_lenient_;
  std::vector<Channel> channels_;
  std::vector<std::int64_t> cursors_;
  std::vector<Staging> staged_inputs_;
  std::vector<Staging> staged_outputs_;
};

}  // namespace abele::runtime
