#pragma once

#include <optional>
#include <string>

#include "abele/export.h"
#include "abele/graph.h"
#include "abele/location.h"
#include "abele/remote_buffer.h"
#include "abele/tensor.h"

// An `offset` numbers an entry of the replica's own buffer. It is an integer, or an integer tensor
// of one element; if that is out of range, the run throws IndexError.
namespace abele::ops {

/// A copy of the entry, with the buffer's `meta_shape`.
ABELE_API Tensor remote_load(const RemoteBuffer& remote_buffer, const Operand& offset,
                             const std::optional<std::string>& name = {}, Location where = {});
/// The same, written to `t`.
ABELE_API Tensor remote_load_(const RemoteBuffer& remote_buffer, const Operand& offset,
                              const Tensor& t, Location where = {});

/// Overwrites the entry with `t`.
ABELE_API void remote_store(const RemoteBuffer& remote_buffer, const Operand& offset,
                            const Tensor& t, Location where = {});

/// Loads the code of `graph` here, and has it released after the calls that follow. It changes no
/// result, and a call needs no load. The only `destination` is "executable".
ABELE_API void remote_code_load(const Graph& graph, const std::string& destination = "executable",
                                Location where = {});

}  // namespace abele::ops
