#include "abele/ops/custom_call.h"

#include "frontend/op_builder.h"

namespace abele::ops {
namespace {

using detail::OpBuilder;

/// A kernel sees names as C strings.
void require_name(const OpBuilder& b, std::string_view owner, llvm::StringRef name) {
  if (name.empty() || name.contains('\0')) {
    b.fail<ValueError>("the name of {0} must not be empty or hold a null character", owner);
  }
}

struct AttributeBuilder {
  mlir::Builder& b;

  using Result = mlir::Attribute;
  Result operator()(std::int64_t number) const { return b.getDenseI64ArrayAttr(number); }
  Result operator()(double number) const { return b.getDenseF64ArrayAttr(number); }
  Result operator()(const std::vector<std::int64_t>& list) const {
    return b.getDenseI64ArrayAttr(list);
  }
  Result operator()(const std::vector<double>& list) const { return b.getDenseF64ArrayAttr(list); }
  Result operator()(const std::string& text) const { return b.getStringAttr(text); }
};

mlir::DictionaryAttr dictionary_of(OpBuilder& b, const KernelAttributes& attributes) {
  llvm::SmallVector<mlir::NamedAttribute> entries;
  for (const auto& [name, value] : attributes) {
    require_name(b, "an attribute", name);
    entries.emplace_back(name, std::visit(AttributeBuilder{b}, value));
  }
  return b.getDictionaryAttr(entries);
}

}  // namespace

std::vector<Tensor> custom_call(std::string_view name, const std::vector<Tensor>& inputs,
                                const std::vector<TensorSpec>& output_specs,
                                const KernelAttributes& attributes,
                                const CustomCallOptions& options, Location where) {
  OpBuilder b("custom_call", where);
  require_name(b, "the kernel", name);
  if (output_specs.empty() && !options.has_effects) {
    b.fail<ValueError>("'{0}' has no outputs, so it would never run; set has_effects", name);
  }
  llvm::SmallVector<mlir::Value> operands;
  for (const Tensor& input : inputs) operands.push_back(b.use(input));
  llvm::SmallVector<mlir::Type> types;
  for (const TensorSpec& spec : output_specs) {
    types.push_back(b.type(spec.shape, spec.dtype));
    // This only checks the sizes.
    b.type(spec.meta_shape, spec.dtype);
  }
  auto call = ir::CustomCallOp::create(b, types, name, operands, dictionary_of(b, attributes),
                                       options.has_effects);

  b.commit();
  std::vector<Tensor> outputs;
  for (const auto [spec, result] : llvm::zip_equal(output_specs, call.getResults())) {
    b.set_meta_shape(spec.meta_shape);
    outputs.push_back(b.finish(result));
  }
  return outputs;
}

}  // namespace abele::ops
