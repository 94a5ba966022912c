// The buffer with fewer tenants is always the one that is searched or moved, so n merges take
// O(n log² n) time.

#include "passes/memory/buffers.h"

#include "passes/fusion/in_place.h"

namespace abele::passes {

bool works_in_place(mlir::Operation* op) {
  auto collective = mlir::dyn_cast<ir::CollectiveOp>(op);
  return collective ? collective.getKind() == ir::CollectiveKind::all_reduce
                    : mlir::isa<ir::FusionOp>(op);
}

Buffers::Buffers(const Lifetimes& lifetimes) : lifetimes_(lifetimes) {
  for (const Lifetime& lifetime : lifetimes.all()) {
    owners_.push_back(buffers_.size());
    Buffer& buffer = buffers_.emplace_back();
    for (const Span& span : lifetime.spans) buffer.tenants[span.start] = {span, lifetime.value};
  }
}

void Buffers::merge(mlir::Value a, mlir::Value b) {
  if (&of(a) == &of(b)) return;
  if (of(a).tenants.size() < of(b).tenants.size()) std::swap(a, b);
  Buffer& large = of(a);
  Buffer& small = of(b);
  for (const Tenant& tenant : llvm::make_second_range(small.tenants)) {
    owners_[lifetimes_.number_of(tenant.value)] = owners_[lifetimes_.number_of(a)];
  }
  large.tenants.merge(small.tenants);
  if (small.place) large.place = small.place;
  large.is_read_only |= small.is_read_only;
}

bool Buffers::try_merge(mlir::Value a, mlir::Value b) {
  if (&of(a) != &of(b) && !can_share(of(a), of(b))) return false;
  merge(a, b);
  return true;
}

bool Buffers::can_share(const Buffer& a, const Buffer& b) const {
  if (a.is_read_only || b.is_read_only || (a.place && b.place) || a.bytes() != b.bytes()) {
    return false;
  }
  const auto& few = a.tenants.size() < b.tenants.size() ? a.tenants : b.tenants;
  const auto& many = &few == &a.tenants ? b.tenants : a.tenants;
  return llvm::all_of(llvm::make_second_range(few), [&](const Tenant& tenant) {
    const auto next = many.lower_bound(tenant.start);
    return (next == many.end() || can_follow(tenant, next->second)) &&
           (next == many.begin() || can_follow(std::prev(next)->second, tenant));
  });
}

bool Buffers::can_follow(const Tenant& first, const Tenant& second) const {
  if (first.end >= second.start) return false;
  if (step_at(first.end) < step_at(second.start)) return true;

  // One op reads the first and writes the second. A copy onto itself is no copy at all, and a
  // `yield` moves nothing.
  mlir::Operation* op = lifetimes_.steps()[step_at(second.start)];
  if (!works_in_place(op)) return mlir::isa<ir::CopyOp, ir::YieldOp>(op);

  auto fusion = mlir::dyn_cast<ir::FusionOp>(op);
  const unsigned output = mlir::cast<mlir::OpResult>(second.value).getResultNumber();
  return llvm::all_of(op->getOpOperands(), [&](mlir::OpOperand& use) {
    if (lifetimes_.number_of(use.get()) != lifetimes_.number_of(first.value)) return true;
    const unsigned input = use.getOperandNumber();
    return fusion ? may_overwrite(fusion, input, output) : input == output;
  });
}

}  // namespace abele::passes
