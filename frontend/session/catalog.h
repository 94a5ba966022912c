#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "abele/session.h"
#include "frontend/mapping.h"
#include "runtime/replicas/replica_stores.h"
#include "runtime/signature.h"
#include "runtime/transfers.h"

namespace abele::detail {

struct Snapshot;

/// Translates the user's handles into an engine's numbers. It never changes, and reads the Ir only
/// to word an error. `caller` starts the message.
class Catalog {
 public:
  /// A variable or a constant.
  struct Data {
    std::uint32_t handle;
    std::string name;
    bool is_variable;
    /// One of the two is null.
    std::shared_ptr<const HostArray> initial;
    std::shared_ptr<const Mapping> mapping;
    /// A constant that became part of the code has none.
    std::optional<runtime::Residence> residence;
    /// That of `view`, unless the variable is read from all replicas.
    Shape shape_when_read;

    /// What the Ir holds.
    HostView view() const { return mapping ? mapping->view : initial->view(); }
    bool has_more_rows_when_read() const {
      return residence && residence->distribution->all_replicas &&
             residence->distribution->groups.group_size() > 1;
    }
    bool is_writable_mapping() const { return mapping && mapping->is_writable; }
    bool is_read_only_mapping() const { return mapping && !mapping->is_writable; }
  };

  Catalog(const Ir& ir, const Snapshot& snapshot, runtime::Signature signature);

  const Ir& ir() const { return ir_; }
  /// The engine's, with the streams under the names that the user knows.
  const runtime::Signature& signature() const { return signature_; }
  const std::vector<Data>& data() const { return data_; }
  runtime::StreamRules stream_rules() const;
  const std::optional<std::string>& remote_dir() const { return remote_dir_; }
  /// Room for a host copy of a variable. If files back its remote memory, one backs this too.
  HostArray new_array(const Data& variable, const Shape& shape) const;

  /// A position in `data()`.
  std::size_t find(const Tensor& tensor, std::string_view caller) const;
  /// Positions in the signature.
  std::uint32_t find(const Stream& stream, std::string_view caller) const;
  std::uint32_t find(const ProgramRef& program, std::string_view caller) const;

  Handle stream_handle(std::uint32_t stream) const {
    return {ir_.state(), stream_handles_[stream]};
  }

 private:
  struct Program {
    std::uint32_t handle;
    std::uint32_t position;
  };

  template <typename Object>
  void require_own(const Object& object, std::string_view caller) const;
  std::uint32_t find_program(const Graph& graph, std::string_view caller) const;
  std::uint32_t find_program(const std::string& name, std::string_view caller) const;

  Ir ir_;
  runtime::Signature signature_;
  std::optional<std::string> remote_dir_;
  /// By rising handle.
  std::vector<Data> data_;
  std::vector<std::uint32_t> stream_positions_;
  std::vector<std::uint32_t> stream_handles_;
  /// The main graph comes first.
  std::vector<Program> programs_;
};

}  // namespace abele::detail
