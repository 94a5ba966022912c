#include "frontend/ops/call_builder.h"

#include <utility>
#include <variant>

#include "frontend/current.h"

namespace abele::detail {
namespace {

std::string title_of(const Tensor& input) {
  return llvm::formatv("input {0} ('{1}') of '{2}'", row_of(input).as_input, input.name(),
                       input.graph().name());
}

}  // namespace

std::vector<std::int64_t> Binding::by_reference() const {
  std::vector<std::int64_t> positions = row().by_reference.getArrayRef();
  llvm::sort(positions);
  return positions;
}

void CallBuilder::require_callable(const Graph& callee) const {
  if (callee.ir() != graph().ir()) {
    fail<ValueError>("graph '{0}' belongs to another Ir", callee.name());
  }
  if (callee.is_program()) {
    fail<ValueError>("'{0}' is a program, which only a Session can run", callee.name());
  }
  if (row_of(callee).discarded) {
    fail<ValueError>("'{0}' was discarded when its function threw", callee.name());
  }
  state().check_call(*this, graph().handle().index(), callee.handle().index());
  if (row_of(callee).lifts_captures) {
    fail<ValueError>("'{0}' is still being traced, and may gain inputs", callee.name());
  }
}

std::vector<const Operand*> CallBuilder::in_order(const Graph& callee,
                                                  const CallInputs& inputs) const {
  const std::size_t expected = row_of(callee).inputs.size();
  if (inputs.inputs.size() > expected) {
    fail<ValueError>("too many inputs: '{0}' takes {1}, got {2}", callee.name(), expected,
                     inputs.inputs.size());
  }
  std::vector<const Operand*> operands(expected);
  for (const auto [operand, given] : llvm::zip(operands, inputs.inputs)) operand = &given;
  for (const auto& [input, operand] : inputs.inputs_dict) {
    const std::optional<unsigned> position = row_of(input).as_input;
    if (!callee.contains(input) || !position) {
      fail<ValueError>("the key '{0}' is no input of '{1}'", input.id(), callee.name());
    }
    if (std::exchange(operands[*position], &operand) != nullptr) {
      fail<ValueError>("{0} is given twice", title_of(input));
    }
  }
  for (const auto [input, operand] : llvm::zip_equal(callee.inputs(), operands)) {
    if (operand == nullptr) fail<ValueError>("{0} is missing", title_of(input));
  }
  return operands;
}

Binding CallBuilder::bind(const Graph& callee, const CallInputs& inputs) {
  require_callable(callee);
  Binding binding{.callee = callee};
  for (const auto [input, operand] : llvm::zip_equal(callee.inputs(), in_order(callee, inputs))) {
    const mlir::Value argument = use(*operand, input.dtype());
    const ir::TensorType expected = row_of(input).type;
    if (argument.getType() != expected) {
      mismatch(argument.getType(), expected,
               llvm::formatv("{0} is {1}, got {2}", title_of(input), describe(expected),
                             describe(argument)));
    }
    const auto* tensor = std::get_if<Tensor>(&operand->value);
    if (tensor != nullptr) common_meta_shape(input.meta_shape(), tensor->meta_shape());
    binding.arguments.push_back(argument);
    binding.tensors.push_back(tensor != nullptr ? std::optional(local(*tensor).handle().index())
                                                : std::nullopt);
  }
  return binding;
}

void CallBuilder::require_loop_body(const Graph& body) const {
  GraphRow& row = row_of(body);
  const std::vector<std::int64_t>& carried = row.declared_outputs;
  if (carried.size() > row.inputs.size()) {
    fail<ValueError>("each output feeds an input, but '{0}' has {1} outputs and {2} inputs",
                     row.name, carried.size(), row.inputs.size());
  }
  const auto types = row.with_signature().getArgumentTypes().take_front(carried.size());
  for (const auto [position, input, output] : llvm::enumerate(types, carried)) {
    common_meta_shape(state().tensors[row.inputs[position]].meta_shape,
                      state().tensors[row.outputs[output]].meta_shape);
    const mlir::Type fed = row.op.getResultTypes()[output];
    if (fed == input) continue;
    mismatch(fed, input,
             llvm::formatv("output {0} of '{1}' is {2}, but it feeds input {3}, which is {4}",
                           output, row.name, describe(fed), position, describe(input)));
  }
}

llvm::ArrayRef<mlir::Type> CallBuilder::carried_types(const Graph& body) const {
  require_loop_body(body);
  GraphRow& row = row_of(body);
  return row.op.getArgumentTypes().take_front(row.declared_outputs.size());
}

void CallBuilder::require_condition(std::string_view subject, mlir::Type type) const {
  if (dtype_in(type) == bool_ && mlir::cast<ir::TensorType>(type).getNumElements() == 1) return;
  mismatch(type, ir::TensorType::get({}, mlir::IntegerType::get(type.getContext(), 1)),
           llvm::formatv("{0} must be a bool of one element, got {1}", subject, describe(type)));
}

void CallBuilder::mismatch(mlir::Type lhs, mlir::Type rhs, const std::string& reason) const {
  if (dtype_in(lhs) != dtype_in(rhs)) reject<TypeError>("{0}", reason);
  reject<ValueError>("{0}", reason);
}

Index CallBuilder::finish_site(mlir::Operation* op, std::vector<Index> leading,
                               llvm::ArrayRef<Binding> bindings) {
  commit();
  const Index caller = graph().handle().index();
  std::vector<Index> inputs = std::move(leading);
  for (const Binding& binding : bindings) {
    for (const auto [tensor, argument] : llvm::zip_equal(binding.tensors, binding.arguments)) {
      inputs.push_back(tensor ? *tensor : state().tensor_of(caller, argument));
    }
  }
  const Index site = state().add_site(caller, op, std::move(inputs), scoped_name());
  set_site(site);
  return site;
}

}  // namespace abele::detail
