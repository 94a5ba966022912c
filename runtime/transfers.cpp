#include "runtime/transfers.h"

#include <algorithm>
#include <bit>
#include <ostream>
#include <string>
#include <utility>

#include "runtime/fail.h"
#include "runtime/strided.h"

namespace abele::runtime {
namespace {

/// Names a stream in a message.
struct Named {
  const Signature::Stream& stream;

  friend std::ostream& operator<<(std::ostream& out, const Named& named) {
    return out << (named.stream.is_input ? "input" : "output") << " stream '" << named.stream.name
               << "'";
  }
};

bool same_kind(DType lhs, DType rhs) {
  return is_int(lhs) == is_int(rhs) && is_floating_point(lhs) == is_floating_point(rhs);
}

void require_dtype(const Signature::Stream& stream, DType given, bool is_lenient) {
  const DType expected = stream.type.dtype;
  if (given != expected && !(stream.is_input && (is_lenient || same_kind(given, expected)))) {
    fail<TypeError>("run: ", Named{stream}, " carries ", name_of(expected), ", but the array is ",
                    name_of(given));
  }
}

/// The dtypes as which to read and write the elements, so that converting one integer to another
/// wraps: either the low bytes are copied, or the number is widened under its own signedness.
std::pair<DType, DType> wrapping_dtypes(DType from, DType to) {
  static_assert(std::endian::native == std::endian::little);
  if (!is_int(from) || !is_int(to)) return {from, to};
  if (size_of(from) >= size_of(to)) return {to, to};
  return {from, *std::ranges::find_if(all_dtypes(), [&](DType wide) {
            return is_int(wide) && size_of(wide) == size_of(to) &&
                   is_signed(wide) == is_signed(from);
          })};
}

bool shape_fits(const Signature& signature, const Signature::Stream& stream, Sizes given) {
  const std::int64_t transfers = signature.num_host_transfers;
  const std::int64_t replicas = signature.replication.local;
  // A scalar input serves every transfer of every replica.
  if (given.empty()) {
    return element_count(stream.type.shape) == 1 &&
           (stream.is_input || (transfers == 1 && replicas == 1));
  }
  if (transfers != 1) {
    if (given.front() < transfers) return false;
    given = given.subspan(1);
  }
  if (replicas != 1) {
    if (given.empty() || given.front() != replicas) return false;
    given = given.subspan(1);
  }
  return std::ranges::equal(given, stream.type.shape);
}

/// One replica's part of `array`, with a transfer axis. `array` lacks those of size 1, and a scalar
/// lacks all.
MutableHostView part_of(const HostView& array, DType dtype, const Signature& signature,
                        const Shape& shape, std::int64_t replica) {
  Strides strides = array.strides();
  auto* data = static_cast<std::byte*>(const_cast<void*>(array.data()));
  if (!strides.empty() && signature.replication.local != 1) {
    const auto replica_axis = strides.begin() + (signature.num_host_transfers != 1 ? 1 : 0);
    if (array.size() != 0) data += replica * *replica_axis;
    strides.erase(replica_axis);
  }
  strides.insert(strides.begin(), shape.size() - strides.size(), 0);
  return {data, dtype, shape, std::move(strides)};
}

bool is_aligned(const HostView& array) {
  return reinterpret_cast<std::uintptr_t>(array.data()) % size_of(array.dtype()) == 0;
}

void require_separate_outputs(const Signature& signature,
                              std::span<const StreamArgument> arguments) {
  for (const StreamArgument& output : arguments) {
    const Signature::Stream& stream = signature.streams[output.stream];
    if (stream.is_input) continue;
    if (overlaps_itself(*output.array)) {
      fail<ValueError>("run: the elements of the array for ", Named{stream}, " overlap: shape ",
                       to_string(output.array->shape()), ", strides ",
                       to_string(output.array->strides()));
    }
    for (const StreamArgument& other : arguments) {
      if (&other != &output && overlap(*output.array, *other.array)) {
        fail<ValueError>("run: the array for ", Named{stream}, " overlaps that for ",
                         Named{signature.streams[other.stream]});
      }
    }
  }
}

}  // namespace

Transfers::Transfers(const Signature& signature, std::size_t program,
                     std::span<const StreamArgument> arguments, StreamRules rules)
    : signature_(signature),
      is_lenient_(rules == StreamRules::lenient),
      channels_(signature.streams.size()),
      cursors_(channels_.size() * signature.replication.local) {
  const Signature::Program& entry = signature.programs[program];
  for (const std::uint32_t stream : entry.streams) channels_[stream].needed = true;
  for (const StreamArgument& argument : arguments) bind(argument, entry);
  for (const std::uint32_t stream : entry.streams) {
    if (!channels_[stream].bound) {
      fail<ValueError>("run: no array was given for ", Named{signature.streams[stream]});
    }
  }
  require_separate_outputs(signature, arguments);
}

void Transfers::bind(const StreamArgument& argument, const Signature::Program& program) {
  const Signature::Stream& stream = signature_.streams[argument.stream];
  const HostView& array = *argument.array;
  Channel& channel = channels_[argument.stream];

  if (!channel.needed) {
    fail<ValueError>("run: program '", program.name, "' does not use ", Named{stream});
  }
  if (channel.bound) fail<ValueError>("run: two arrays were given for ", Named{stream});
  require_dtype(stream, array.dtype(), is_lenient_);
  if (!shape_fits(signature_, stream, array.shape())) {
    fail<ValueError>("run: ", Named{stream}, " needs an array of shape ",
                     to_string(signature_.host_shape(argument.stream)), ", but got ",
                     to_string(array.shape()));
  }

  const bool broadcast = array.shape().empty() &&
                         (signature_.num_host_transfers != 1 || signature_.replication.local != 1);
  const bool fits = array.dtype() == stream.type.dtype && array.is_contiguous() &&
                    is_aligned(array) && !broadcast;
  channel.bound = true;
  channel.element_bytes = stream.type.bytes();
  channel.elements =
      fits ? static_cast<std::byte*>(const_cast<void*>(array.data())) : stage(argument);
}

std::byte* Transfers::stage(const StreamArgument& argument) {
  const Signature::Stream& stream = signature_.streams[argument.stream];
  const HostView& array = *argument.array;

  Shape shape = stream.type.shape;
  shape.insert(shape.begin(), signature_.num_host_transfers);
  const std::unique_ptr<HostArray>& buffer = channels_[argument.stream].buffer =
      std::make_unique<HostArray>(stream.type.dtype, signature_.host_shape(argument.stream));

  const auto [from, to] = is_lenient_ ? wrapping_dtypes(array.dtype(), stream.type.dtype)
                                      : std::pair(array.dtype(), stream.type.dtype);
  auto& list = stream.is_input ? staged_inputs_ : staged_outputs_;
  for (std::int64_t replica = 0; replica < signature_.replication.local; ++replica) {
    list.push_back({argument.stream, static_cast<std::size_t>(replica),
                    part_of(array, from, signature_, shape, replica),
                    part_of(*buffer, to, signature_, shape, replica), shape});
  }
  return static_cast<std::byte*>(buffer->data());
}

void Transfers::begin() {
  std::ranges::fill(cursors_, 0);
  for (const Staging& input : staged_inputs_) {
    try {
      copy(input.host, input.staged);
    } catch (const ValueError& error) {
      fail<ValueError>("run: ", Named{signature_.streams[input.stream]}, ": ", error.what());
    }
  }
}

std::span<std::byte> Transfers::next(std::uint32_t stream, std::size_t replica,
                                     std::string_view location) {
  const Channel& channel = channels_[stream];
  std::int64_t& done = cursor(stream, replica);
  if (!channel.bound) {
    fail<InternalError>("the program did not declare ", Named{signature_.streams[stream]});
  }
  if (done == signature_.num_host_transfers && !is_lenient_) {
    const Signature::Stream& exhausted = signature_.streams[stream];
    fail<RuntimeError>(exhausted.is_input ? "host_load: " : "host_store: ", Named{exhausted},
                       " is transferred more often in one run than num_host_transfers, which is ",
                       signature_.num_host_transfers, At{location});
  }
  const std::int64_t position =
      done++ % signature_.num_host_transfers * signature_.replication.local +
      static_cast<std::int64_t>(replica);
  return {channel.elements + position * channel.element_bytes,
          static_cast<std::size_t>(channel.element_bytes)};
}

void Transfers::end() {
  for (Staging& output : staged_outputs_) {
    output.sent.front() =
        std::min(cursor(output.stream, output.replica), signature_.num_host_transfers);
    copy_elements(output.sent, output.staged, output.host);
  }
}

}  // namespace abele::runtime
