#include "passes/cpu/emit_kernels.h"

#include <map>

#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "passes/cpu/kernel.h"
#include "passes/memory/plan.h"

namespace abele::passes::cpu {
namespace {

/// Equal for fusions that differ only in their operands and lines. It is made of the addresses of
/// what MLIR keeps unique, and of the positions of values.
using Structure = std::vector<std::uintptr_t>;

Structure structure_of(ir::FusionOp fusion) {
  Structure structure;
  const auto add = [&](auto unique) {
    structure.push_back(reinterpret_cast<std::uintptr_t>(unique.getAsOpaquePointer()));
  };
  llvm::DenseMap<mlir::Value, std::uintptr_t> positions;
  const auto define = [&](mlir::Value value) {
    positions.try_emplace(value, positions.size());
    add(value.getType());
  };

  llvm::for_each(fusion.getBody()->getArguments(), define);
  for (mlir::Operation& op : *fusion.getBody()) {
    add(op.getName());
    add(op.getAttrDictionary());
    for (const mlir::Value operand : op.getOperands()) structure.push_back(positions.at(operand));
    llvm::for_each(op.getResults(), define);
  }
  return structure;
}

/// Such as "abele_2_contraction_8x32", for profilers and dumps.
std::string symbol_for(const KernelPlan& plan, size_t number) {
  std::string symbol =
      "abele_" + std::to_string(number) + "_" + stringifyKernelKind(plan.kind).str();
  for (const auto [loop, extent] : llvm::enumerate(plan.extents)) {
    symbol += (loop == 0 ? "_" : "x") + std::to_string(extent);
  }
  return symbol;
}

KernelLaunch emit_kernel(ir::FusionOp fusion, KernelPlan plan, const std::string& symbol,
                         const Target& target, mlir::ModuleOp kernels, DeviceCode& code) {
  const auto number = static_cast<unsigned>(code.kernels.size());
  code.kernels.push_back({unit_of(fusion->getParentOfType<ir::GraphOp>()), symbol});
  codegen::ArithBuilder b(fusion.getLoc(), fusion.getContext(),
                          {.fma = target.has_fma, .float16_casts = target.has_float16_casts});
  b.setInsertionPointToEnd(kernels.getBody());

  CpuKernel kernel(b, fusion, std::move(plan), target, symbol);
  switch (kernel.plan.kind) {
    case ir::KernelKind::map: emit_map(kernel); break;
    case ir::KernelKind::row: emit_row(kernel); break;
    case ir::KernelKind::contraction: emit_contraction(kernel); break;
    case ir::KernelKind::indexed: emit_indexed(kernel); break;
    case ir::KernelKind::attention:
      llvm::TypeSwitch<mlir::Operation*>(kernel.plan.alone)
          .Case<ir::AttentionOp, ir::AttentionGradOp>([&](auto op) { emit_attention(kernel, op); });
      break;
    case ir::KernelKind::convolution:
      emit_convolution(kernel, mlir::cast<ir::ConvolutionOp>(kernel.plan.alone));
      break;
  }
  code.scratch_bytes = std::max(code.scratch_bytes, kernel.scratch_bytes());
  return {.kernel = number, .tasks = kernel.tasks(), .max_threads = kernel.max_threads()};
}

}  // namespace

void register_kernel_dialects(mlir::DialectRegistry& registry) {
  registry.insert<mlir::arith::ArithDialect, mlir::LLVM::LLVMDialect, mlir::math::MathDialect,
                  mlir::scf::SCFDialect, mlir::vector::VectorDialect>();
}

mlir::OwningOpRef<mlir::ModuleOp> emit_kernels(mlir::ModuleOp module, int64_t unit,
                                               const Target& target, DeviceCode& code) {
  mlir::DialectRegistry dialects;
  register_kernel_dialects(dialects);
  for (const llvm::StringRef name : dialects.getDialectNames())
    dialects.getDialectAllocator(name)(module.getContext());

  mlir::OwningOpRef<mlir::ModuleOp> kernels = mlir::ModuleOp::create(module.getLoc());
  std::map<Structure, KernelLaunch> emitted;

  const mlir::WalkResult walk = module.walk([&](ir::FusionOp fusion) -> mlir::WalkResult {
    if (unit_of(fusion->getParentOfType<ir::GraphOp>()) != unit) return mlir::WalkResult::skip();
    const auto [entry, is_new] = emitted.try_emplace(structure_of(fusion));
    if (is_new) {
      absl::StatusOr<KernelPlan> plan = plan_kernel(fusion);
      if (!plan.ok())
        return fusion.emitError("is no kernel: ") << std::string(plan.status().message());
      const std::string symbol = symbol_for(*plan, emitted.size() - 1);
      entry->second = emit_kernel(fusion, *std::move(plan), symbol, target, *kernels, code);
    }
    code.launches[fusion] = entry->second;
    return mlir::WalkResult::advance();
  });
  if (walk.wasInterrupted()) return nullptr;
  return kernels;
}

}  // namespace abele::passes::cpu
