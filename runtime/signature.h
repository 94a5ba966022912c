#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "abele/dtype.h"
#include "abele/replication.h"
#include "abele/shape.h"

namespace abele::runtime {

/// A row-major array.
struct TensorType {
  DType dtype;
  Shape shape;

  std::int64_t bytes() const {
    return element_count(shape) * static_cast<std::int64_t>(size_of(dtype));
  }
};

/// What the host sees of a set of programs, whichever way they are executed.
struct Signature {
  struct Variable {
    std::string name;
    TensorType type;
    bool constant = false;
    /// Then its first axis numbers its entries.
    bool remote = false;

    std::int64_t entries() const { return remote ? type.shape.front() : 1; }
    std::int64_t entry_bytes() const { return type.bytes() / entries(); }
  };

  struct Stream {
    std::string name;
    TensorType type;
    bool is_input = false;
  };

  struct Program {
    std::string name;
    /// The streams that a run must be given.
    std::vector<std::uint32_t> streams;
    bool writes_variables = false;
  };

  /// The shape of the array that the host holds for a stream.
  Shape host_shape(std::uint32_t stream) const {
    Shape shape = streams[stream].type.shape;
    if (replication.local != 1) shape.insert(shape.begin(), replication.local);
    if (num_host_transfers != 1) shape.insert(shape.begin(), num_host_transfers);
    return shape;
  }

  std::vector<Variable> variables;
  std::vector<Stream> streams;
  std::vector<Program> programs;
  std::int64_t num_host_transfers = 1;
  /// An executable fixes the total. Who runs it decides the rest.
  Replication replication;
};

}  // namespace abele::runtime
