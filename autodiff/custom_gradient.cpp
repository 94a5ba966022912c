#include "autodiff/custom_gradient.h"

namespace abele::autodiff {
namespace {

constexpr llvm::StringLiteral kCustomGradientAttr = "abele.custom_gradient";

}  // namespace

// The graph's name is a plain string, since a symbol would dangle once unused graphs are dropped.
void set_custom_gradient(const GradientGraph& gradient) {
  mlir::Builder b(gradient.forward->getContext());
  llvm::SmallVector<int32_t> kinds;
  llvm::SmallVector<int32_t> positions;
  for (const auto [kind, position] : gradient.arguments) {
    kinds.push_back(static_cast<int32_t>(kind));
    positions.push_back(position);
  }
  gradient.forward->setAttr(
      kCustomGradientAttr,
      b.getDictionaryAttr(
          {{"graph", ir::GraphOp(gradient.graph).getSymNameAttr()},
           {"kinds", b.getDenseI32ArrayAttr(kinds)},
           {"positions", b.getDenseI32ArrayAttr(positions)},
           {"required", b.getDenseI32ArrayAttr(llvm::to_vector_of<int32_t>(gradient.required))}}));
}

bool has_custom_gradient(ir::GraphOp forward) { return forward->hasAttr(kCustomGradientAttr); }

std::optional<GradientGraph> custom_gradient_of(ir::GraphOp forward,
                                                const mlir::SymbolTable& symbols) {
  const auto note = forward->getAttrOfType<mlir::DictionaryAttr>(kCustomGradientAttr);
  if (!note) return std::nullopt;
  const auto numbers = [&](llvm::StringRef key) {
    return note.getAs<mlir::DenseI32ArrayAttr>(key).asArrayRef();
  };
  GradientGraph gradient{
      .forward = forward,
      .graph = symbols.lookup<ir::GraphOp>(note.getAs<mlir::StringAttr>("graph"))};
  llvm::append_range(gradient.required, numbers("required"));
  for (const auto [kind, position] : llvm::zip_equal(numbers("kinds"), numbers("positions"))) {
    gradient.arguments.push_back(
        {static_cast<Argument::Kind>(kind), static_cast<unsigned>(position)});
  }
  return gradient;
}

}  // namespace abele::autodiff
