#include "frontend/session/scale_checks.h"

#include "ir/builder.h"
#include "runtime/status.h"

namespace abele::detail {

mlir::OwningOpRef<mlir::ModuleOp> without_scale_checks(mlir::ModuleOp module) {
  mlir::OwningOpRef<mlir::ModuleOp> clone = module.clone();
  clone->walk([](ir::CheckIndexOp check) {
    if (!check.getSubject().ends_with(kScaleSubject)) return;
    ir::Builder b(check.getLoc(), check);
    const auto limit = [&](std::uint64_t bits) {
      return b.constant_like(check, static_cast<double>(static_cast<std::int64_t>(bits)));
    };
    const mlir::Value raised = b.make<ir::MaxOp>(check.getInput(), limit(check.getLowest()));
    check.replaceAllUsesWith(mlir::Value(b.make<ir::MinOp>(raised, limit(check.getBound() - 1))));
    check.erase();
  });
  return clone;
}

}  // namespace abele::detail
