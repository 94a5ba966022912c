#include "abele/ops/call.h"

#include <variant>

#include "abele/ir.h"
#include "frontend/current.h"
#include "frontend/op_builder.h"

namespace abele {
namespace {

using detail::describe;
using detail::Index;
using detail::row_of;

/// Binds the inputs of a graph, and records the op that runs it.
class CallBuilder : public detail::OpBuilder {
 public:
  CallBuilder(std::string_view function, const Located<Graph>& callee, const CallInputs& inputs)
      : OpBuilder(function, callee.where), callee_(callee.value) {
    if (callee_.ir() != graph().ir()) {
      fail<ValueError>("graph '{0}' belongs to another Ir", callee_.name());
    }
    if (callee_.is_program()) {
      fail<ValueError>("'{0}' is a program, which only a Session can run", callee_.name());
    }
    state().check_call(*this, graph().handle().index(), callee_.handle().index());
    bind(inputs);
    for (const auto [input, operand] : llvm::zip_equal(callee_.inputs(), operands_)) {
      arguments_.push_back(argument_for(input, operand));
    }
  }

  detail::GraphRow& callee() const { return row_of(callee_); }
  mlir::ValueRange arguments() const { return arguments_; }

  std::vector<std::int64_t> by_reference() const {
    std::vector<std::int64_t> positions = callee().by_reference.getArrayRef();
    llvm::sort(positions);
    return positions;
  }

  /// Throws TypeError if the dtypes differ, and ValueError if only the shapes do.
  [[noreturn]] void mismatch(mlir::Type lhs, mlir::Type rhs, const std::string& reason) const {
    if (detail::dtype_in(lhs) != detail::dtype_in(rhs)) fail<TypeError>("{0}", reason);
    fail<ValueError>("{0}", reason);
  }

  CallSiteInfo finish_with(mlir::Operation* op) {
    commit();
    const Index caller = graph().handle().index();
    std::vector<Index> inputs;
    for (const auto [operand, argument] : llvm::zip_equal(operands_, arguments_)) {
      const auto* tensor = std::get_if<Tensor>(&operand->value);
      inputs.push_back(tensor != nullptr ? tensor->handle().index()
                                         : state().tensor_of(caller, argument));
    }
    return state().wrap<CallSiteInfo>(state().add_site(caller, callee_.handle().index(), op,
                                                       std::move(inputs), detail::scoped_name()));
  }

 private:
  void bind(const CallInputs& inputs) {
    const std::size_t expected = callee().inputs.size();
    if (inputs.inputs.size() > expected) {
      fail<ValueError>("too many inputs: '{0}' takes {1}, got {2}", callee_.name(), expected,
                       inputs.inputs.size());
    }
    for (const Operand& operand : inputs.inputs) operands_.push_back(&operand);
    operands_.resize(expected);
    for (const auto& [input, operand] : inputs.inputs_dict) {
      const std::optional<unsigned> position = row_of(input).as_input;
      if (!callee_.contains(input) || !position) {
        fail<ValueError>("the key '{0}' is no input of '{1}'", input.id(), callee_.name());
      }
      if (std::exchange(operands_[*position], &operand) != nullptr) {
        fail<ValueError>("{0} is given twice", title_of(input));
      }
    }
  }

  mlir::Value argument_for(const Tensor& input, const Operand* operand) {
    if (operand == nullptr) fail<ValueError>("{0} is missing", title_of(input));
    const mlir::Value argument = use(*operand, input.dtype());
    const ir::TensorType expected = row_of(input).type;
    if (argument.getType() == expected) return argument;
    mismatch(argument.getType(), expected,
             llvm::formatv("{0} is {1}, got {2}", title_of(input), describe(expected),
                           describe(argument)));
  }

  std::string title_of(const Tensor& input) const {
    return llvm::formatv("input {0} ('{1}') of '{2}'", row_of(input).as_input, input.name(),
                         callee_.name());
  }

  Graph callee_;
  std::vector<const Operand*> operands_;
  llvm::SmallVector<mlir::Value> arguments_;
};

}  // namespace

void detail::expect_outputs(const Located<Graph>& graph, std::size_t count) {
  const std::size_t actual = row_of(graph.value).declared_outputs.size();
  if (actual != count) {
    Blame{"call", graph.where}.fail<ValueError>("expected {0} outputs, but '{1}' has {2}", count,
                                                graph.value.name(), actual);
  }
}

std::vector<Tensor> detail::declared_outputs(const CallSiteInfo& site) {
  std::vector<Tensor> outputs;
  for (const std::int64_t position : row_of(site.called_graph()).declared_outputs) {
    outputs.push_back(site.parent_output(site.graph_to_parent_output_index(position)));
  }
  return outputs;
}

CallSiteInfo ops::call_with_info(const Located<Graph>& graph, const CallInputs& inputs) {
  CallBuilder b("call", graph, inputs);
  ir::GraphOp callee = b.callee().with_signature();
  return b.finish_with(ir::CallOp::create(b, callee.getResultTypes(), callee.getSymName(),
                                          b.arguments(), b.by_reference()));
}

CallSiteInfo ops::repeat_with_info(const Located<Graph>& graph, std::int64_t repeat_count,
                                   const CallInputs& inputs) {
  CallBuilder b("repeat", graph, inputs);
  if (repeat_count < 0) b.fail<ValueError>("the count {0} is negative", repeat_count);
  detail::GraphRow& callee = b.callee();
  const std::vector<std::int64_t>& carried = callee.declared_outputs;
  if (carried.size() > callee.inputs.size()) {
    b.fail<ValueError>("each output feeds an input, but '{0}' has {1} outputs and {2} inputs",
                       callee.name, carried.size(), callee.inputs.size());
  }
  const auto types = callee.with_signature().getArgumentTypes().take_front(carried.size());
  for (const auto [position, input, output] : llvm::enumerate(types, carried)) {
    const mlir::Type fed = callee.op.getResultTypes()[output];
    if (fed == input) continue;
    b.mismatch(fed, input,
               llvm::formatv("output {0} of '{1}' is {2}, but it feeds input {3}, which is {4}",
                             output, callee.name, describe(fed), position, describe(input)));
  }
  return b.finish_with(ir::RepeatOp::create(b, types, callee.op.getSymName(), repeat_count,
                                            b.arguments(), carried, b.by_reference()));
}

}  // namespace abele
