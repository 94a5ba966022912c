#pragma once

#include <string_view>
#include <vector>

#include "abele/graph.h"
#include "abele/tensor.h"
#include "frontend/errors.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"

// Tracing functions that may capture tensors of the enclosing graph.
namespace abele::detail {

struct Binding;
class CallBuilder;

struct InputSpec {
  TensorSpec spec;
  InputOptions options;
};

using TracedFunction = llvm::function_ref<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// A graph whose inputs are `parameters` and then, by reference, the tensors that `fn` captures.
Graph trace_lifting(const Blame& blame, std::string_view name, llvm::ArrayRef<InputSpec> parameters,
                    TracedFunction fn);

/// The same, one `loop_depth` deeper.
Graph trace_loop_body(const Blame& blame, std::string_view name,
                      llvm::ArrayRef<InputSpec> parameters, TracedFunction fn);

/// Throws unless a loop's function has returned tensors like those that it got.
void check_carry(const Blame& blame, const std::vector<Tensor>& before,
                 const std::vector<Tensor>& after);

/// Throws if the callee writes storage that it gets by reference twice. Each input is a copy, so
/// the write would not be seen through the other.
void refuse_shared_writes(CallBuilder& b, const Binding& binding);

}  // namespace abele::detail
