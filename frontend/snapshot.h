#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "abele/host_array.h"
#include "abele/ir.h"
#include "abele/replication.h"
#include "abele/tensor.h"
#include "frontend/mapping.h"
#include "mlir/IR/BuiltinOps.h"
#include "runtime/replicas/distribution.h"

namespace abele::detail {

/// What a Session needs to know of an Ir. An `index` is that of the user's Handle. A `name` is the
/// one that the user sees; the `symbol` differs from it only if another declaration had that name.
struct Snapshot {
  /// A variable or a constant.
  struct Data {
    std::uint32_t index;
    std::string name;
    /// The `abele.variable` that holds it. A constant whose elements are all alike has none.
    std::optional<std::string> symbol;
    /// Its entry there, if that is remote.
    std::int64_t entry = 0;
    /// Of one group's whole value.
    TensorSpec spec;
    bool is_variable;
    /// By any program. All that is remote counts.
    bool is_written;
    /// Null if every replica has the whole of one value, and replica 0's is read back.
    std::shared_ptr<const runtime::Distribution> distribution;
    /// One of the two is null. With several groups, the first axis counts them.
    std::shared_ptr<const HostArray> data;
    std::shared_ptr<const Mapping> mapping;
  };

  struct Stream {
    std::uint32_t index;
    std::string name;
    std::string symbol;
    TensorSpec spec;
    bool is_host_to_device;
  };

  struct Program {
    std::uint32_t index;
    /// Also its `program` attribute.
    std::string name;
    /// The streams that it or its callees use, in order of creation.
    std::vector<std::uint32_t> streams;
    /// Or remote buffers.
    bool writes_variables;
  };

  /// The Ir's own module, as built: clone it before the Ir is next edited. Its context, which is
  /// not thread-safe, lives as long as any copy of the Ir.
  mlir::ModuleOp module;
  /// In order of creation, and so by rising `index`.
  std::vector<Data> data;
  /// Every stream, used or not. Its position is its `index`.
  std::vector<Stream> streams;
  /// The main graph comes first.
  std::vector<Program> programs;
  std::int64_t num_host_transfers;
  Replication replication;
  /// Where files back remote memory, if they do.
  std::optional<std::string> remote_dir;
};

Snapshot take_snapshot(const Ir& ir);

}  // namespace abele::detail
