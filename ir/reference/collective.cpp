#include "ir/reference/collective.h"

#include <algorithm>

#include "ir/reference/arithmetic.h"

namespace abele::ir::reference {
namespace {

/// Element i is the `kind` of all[start + i] for each of `starts`.
void reduce(Reduction kind, const Array& all, llvm::ArrayRef<int64_t> starts, mlir::Type element,
            const Array& result) {
  with_wide_type(element, [&]<typename Number>(Number) {
    result.fill([&](int64_t i) {
      auto total = all.get<Number>(starts.front() + i);
      for (const int64_t start : starts.drop_front()) {
        total = combine(kind, total, all.get<Number>(start + i));
      }
      return total;
    });
  });
}

}  // namespace

Array evaluate(CollectiveOp op, TensorType result_type, int64_t replica, const Array& all) {
  const llvm::ArrayRef<int64_t> groups = op.getGroups();
  const int64_t rank = llvm::count(groups.take_front(replica), groups[replica]);
  const int64_t size = op.getGroupSize();
  const int64_t input = all.count() / size;
  const int64_t row = input / size;
  Array result(result_type);

  if (op.getKind() == CollectiveKind::all_gather) return all;
  if (op.getKind() == CollectiveKind::all_to_all) {
    for (int64_t i = 0; i < input; ++i) {
      result.copy_element(i, all, i / row * input + rank * row + i % row);
    }
    return result;
  }

  llvm::SmallVector<int64_t> starts;
  if (const auto routes = op.getRoutes()) {
    for (size_t i = 0; i < routes->size(); i += 2) {
      if ((*routes)[i + 1] == rank) starts.push_back((*routes)[i] * input);
    }
  } else {
    const int64_t offset = op.getKind() == CollectiveKind::reduce_scatter ? rank * row : 0;
    for (const int64_t member : llvm::seq(size)) starts.push_back(member * input + offset);
  }
  if (starts.empty()) {
    std::ranges::fill(result.bytes(), std::byte{0});
  } else if (starts.size() == 1) {
    for (int64_t i = 0; i < result.count(); ++i) result.copy_element(i, all, starts.front() + i);
  } else {
    reduce(op.getReduction().value_or(Reduction::sum), all, starts, result_type.getElementType(),
           result);
  }
  return result;
}

}  // namespace abele::ir::reference
