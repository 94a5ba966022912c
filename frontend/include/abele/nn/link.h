#pragma once

#include <cstdint>
#include <vector>

#include "abele/export.h"
#include "abele/nn/parameter.h"
#include "abele/session.h"

namespace abele::nn {

/// Keeps the parameters that a new Session's programs use in step with its variables. Values move
/// only when the other side needs them.
class ABELE_API Link {
 public:
  explicit Link(const Session& session);

  /// Call it before a run: the variables of parameters that have changed elsewhere are written.
  void push(Location where = {});
  /// Call it after a run: the parameters that a program assigns are then read from the Session.
  void pull();
  /// Does that reading now, so that they no longer need the Session.
  void download(Location where = {}) const;

  std::vector<Parameter> parameters() const;
  /// Those of them that a program assigns.
  std::vector<Parameter> assigned() const;

 private:
  struct Entry {
    Parameter parameter;
    Tensor variable;
    /// That of the parameter's value which the variable has.
    std::uint64_t version;
    bool is_assigned;
  };

  Session session_;
  std::vector<Entry> entries_;
};

}  // namespace abele::nn
