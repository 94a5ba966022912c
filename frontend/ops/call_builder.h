#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "abele/ops/call.h"
#include "frontend/op_builder.h"

namespace abele::detail {

/// The values that one op passes to one graph.
struct Binding {
  Graph callee;
  llvm::SmallVector<mlir::Value> arguments;
  /// The tensor behind each argument. Host data has none until the op is committed.
  std::vector<std::optional<Index>> tensors;

  GraphRow& row() const { return row_of(callee); }
  std::vector<std::int64_t> by_reference() const;
};

/// Builds an op that runs graphs.
class CallBuilder : public OpBuilder {
 public:
  using OpBuilder::OpBuilder;

  /// Checks that the current graph may call `callee`.
  void require_callable(const Graph& callee) const;
  /// The same, and that `inputs` fit it.
  Binding bind(const Graph& callee, const CallInputs& inputs);
  /// Checks that each output of `body` fits the input that it feeds.
  void require_loop_body(const Graph& body) const;
  /// The same, and gives the types of those inputs.
  llvm::ArrayRef<mlir::Type> carried_types(const Graph& body) const;

  /// `type`, of what `subject` names, must be that of one bool.
  void require_condition(std::string_view subject, mlir::Type type) const;

  /// Throws TypeError if the dtypes differ and ValueError if only the shapes do, or else CoreError.
  [[noreturn]] void mismatch(mlir::Type lhs, mlir::Type rhs, const std::string& reason) const;

  /// Commits, and records `op`, whose operands are `leading` and then those of `bindings`. The site
  /// that is recorded last stands for the user's op.
  Index finish_site(mlir::Operation* op, std::vector<Index> leading,
                    llvm::ArrayRef<Binding> bindings);

 private:
  std::vector<const Operand*> in_order(const Graph& callee, const CallInputs& inputs) const;
};

}  // namespace abele::detail
