#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "abele/ir.h"
#include "abele/nn/parameter.h"

// The variables that stand for parameters in each Ir.
namespace abele::nn::detail {

struct Placed {
  Parameter parameter;
  Tensor variable;
  /// That of the value with which the variable starts.
  std::uint64_t version;
  bool is_assigned;
};

/// In the order of their first use.
std::vector<Placed> parameters_in(const Ir& ir);

/// While it lives, these tensors stand for those parameters on this thread.
class Substitution {
 public:
  Substitution(const std::vector<Parameter>& parameters, const std::vector<Tensor>& tensors);
  Substitution(const Substitution&) = delete;
  Substitution& operator=(const Substitution&) = delete;
  ~Substitution();

  /// Null if no open substitution has it.
  static const Tensor* find(const Parameter& parameter);
  static void note_assignment(const Parameter& parameter);

  /// Those that were assigned while it lived.
  const std::vector<Parameter>& assigned() const { return assigned_; }
  /// Whether `find` has given any of its tensors.
  bool is_used() const { return is_used_; }

 private:
  std::unordered_map<const ParameterData*, Tensor> tensors_;
  std::vector<Parameter> assigned_;
  bool is_used_ = false;
  Substitution* outer_;
};

}  // namespace abele::nn::detail
