#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "abele/export.h"
#include "abele/host_array.h"
#include "runtime/replicas/replica_stores.h"
#include "runtime/signature.h"
#include "runtime/transfers.h"

namespace abele::detail {

/// All that a Session knows of its programs, apart from their code. It never changes.
struct ABELE_API Manifest {
  /// A variable or a constant.
  struct Data {
    /// Whether the user mapped the variable, whose host copy is then the memory of `initial`.
    enum class Mapped : std::uint8_t { no, read_only, writable };

    std::string name;
    bool is_variable;
    /// Row-major, with a row for each group, or else as a download gives it.
    HostView initial;
    /// Keeps that memory alive.
    std::shared_ptr<const void> owner;
    Mapped mapped = Mapped::no;
    /// If set, it is called after a writable mapping has changed.
    std::function<void()> flush;
    /// A constant that became part of the code has none.
    std::optional<runtime::Residence> residence;
    /// That of `initial`, unless the variable is read from all replicas.
    Shape shape_when_read;
    /// False if no program writes it, so that a download can pass it over.
    bool may_change = true;

    bool has_more_rows_when_read() const {
      return residence && residence->distribution->all_replicas &&
             residence->distribution->groups.group_size() > 1;
    }
    bool is_writable_mapping() const { return mapped == Mapped::writable; }
    bool is_read_only_mapping() const { return mapped == Mapped::read_only; }
    MutableHostView writable_mapping() const {
      return {const_cast<void*>(initial.data()), initial.dtype(), initial.shape()};
    }
  };

  /// A position in the signature. `caller` starts the message of an error.
  std::uint32_t find_program(std::string_view name, std::string_view caller) const;
  /// Their positions in `data`.
  std::vector<std::size_t> variables() const;
  bool is_remote(const Data& variable) const {
    return variable.residence && signature.variables[variable.residence->variable].remote;
  }
  /// Room for a host copy of a variable. If files back its remote memory, one backs this too.
  HostArray new_array(const Data& variable, const Shape& shape) const;

  /// The engine's, with the streams under the names that the user knows.
  runtime::Signature signature;
  std::vector<Data> data;
  std::uint32_t main_program = 0;
  runtime::StreamRules stream_rules = runtime::StreamRules::strict;
  std::optional<std::string> remote_dir;
};

}  // namespace abele::detail
