// Shape inference and verifiers of the ops that compute and rearrange tensors.

#include <algorithm>
#include <functional>

#include "ir/builder.h"
#include "ir/ops.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"

namespace abele::ir {
namespace {

using Axes = llvm::ArrayRef<int64_t>;
using Types = llvm::SmallVectorImpl<mlir::Type>;
using MaybeLocation = std::optional<mlir::Location>;

llvm::SmallVector<int64_t> pick(llvm::ArrayRef<int64_t> values, Axes axes) {
  return llvm::map_to_vector(axes, [&](int64_t axis) { return values[axis]; });
}

mlir::LogicalResult verify_rising(MaybeLocation location, Axes axes, int64_t rank) {
  bool rising = std::ranges::adjacent_find(axes, std::greater_equal()) == axes.end();
  if (rising && (axes.empty() || (axes.front() >= 0 && axes.back() < rank))) return mlir::success();
  return mlir::emitOptionalError(location, "axes [", axes, "] must rise within [0, ", rank, ")");
}

template <typename Op>
mlir::LogicalResult verify_axis(Op op) {
  int64_t axis = op.getAxisAttr().getInt();
  int64_t rank = op.getType().getRank();
  if (axis >= 0 && axis < rank) return mlir::success();
  return op.emitOpError() << "axis " << axis << " is outside [0, " << rank << ")";
}

mlir::LogicalResult verify_same_count(mlir::Operation* op) {
  int64_t before = count_of(op->getOperand(0));
  int64_t after = count_of(op->getResult(0));
  if (before == after) return mlir::success();
  return op->emitOpError() << "cannot turn " << before << " elements into " << after;
}

mlir::FailureOr<TensorType> transposed_type(MaybeLocation location, mlir::Value input,
                                            Axes permutation) {
  auto axes = llvm::seq(rank_of(input));
  if (!std::is_permutation(permutation.begin(), permutation.end(), axes.begin(), axes.end())) {
    return mlir::emitOptionalError(location, "[", permutation, "] is no permutation of ",
                                   rank_of(input), " axes");
  }
  return type_of(input).clone(pick(shape_of(input), permutation));
}

/// The rows and columns of an operand of `dot`.
std::pair<int64_t, int64_t> matrix_sizes(mlir::Value operand, bool transposed) {
  llvm::ArrayRef<int64_t> sizes = shape_of(operand).take_back(2);
  return transposed ? std::pair(sizes[1], sizes[0]) : std::pair(sizes[0], sizes[1]);
}

/// The parser infers types before anything is verified, so this trusts none of its arguments.
mlir::LogicalResult verify_cross_entropy(MaybeLocation location, mlir::Value logits,
                                         mlir::Value labels, mlir::FloatAttr smoothing) {
  if (!mlir::isa<TensorType>(logits.getType()) || !mlir::isa<TensorType>(labels.getType()) ||
      rank_of(logits) == 0 || shape_of(logits).drop_back() != shape_of(labels)) {
    return mlir::emitOptionalError(location, "logits ", logits.getType(),
                                   " must have the shape of the labels ", labels.getType(),
                                   " and an axis of classes");
  }
  double share = smoothing ? smoothing.getValueAsDouble() : 0;
  if (share >= 0 && share <= 1) return mlir::success();
  return mlir::emitOptionalError(location, "smoothing ", share, " is outside [0, 1]");
}

/// `part` must be what a slice of `whole` gives. An axis of no elements may start anywhere.
template <typename Op>
mlir::LogicalResult verify_slice(Op op, mlir::Value whole, mlir::Value part) {
  int64_t rank = rank_of(whole);
  if (rank_of(part) != rank || std::ssize(op.getStarts()) != rank ||
      std::ssize(op.getSteps()) != rank) {
    return op.emitOpError() << "needs a start, a step and a size for each of " << rank << " axes";
  }
  for (auto [limit, size, start, step] :
       llvm::zip(shape_of(whole), shape_of(part), op.getStarts(), op.getSteps())) {
    if (step == 0) return op.emitOpError("cannot step by 0");
    if (size == 0) continue;
    int64_t last = 0;
    if (llvm::MulOverflow(size - 1, step, last) || llvm::AddOverflow(start, last, last) ||
        std::min(start, last) < 0 || std::max(start, last) >= limit) {
      return op.emitOpError() << size << " elements from " << start << " by " << step
                              << " leave [0, " << limit << ")";
    }
  }
  return mlir::success();
}

bool agree_off_axis(mlir::Value a, mlir::Value b, int64_t axis) {
  return rank_of(a) == rank_of(b) && shape_of(a).take_front(axis) == shape_of(b).take_front(axis) &&
         shape_of(a).drop_front(axis + 1) == shape_of(b).drop_front(axis + 1);
}

/// What `gather` and `scatter` share.
template <typename Op>
mlir::LogicalResult verify_indices(Op op, mlir::Value table) {
  if (failed(verify_axis(op))) return mlir::failure();
  if (!agree_off_axis(table, op.getIndices(), op.getAxis())) {
    return op.emitOpError() << "indices " << op.getIndices().getType() << " must match "
                            << table.getType() << " on all but axis " << op.getAxis();
  }
  if (count_of(table) == 0 && count_of(op.getIndices()) != 0) {
    return op.emitOpError("cannot index an empty axis");
  }
  return mlir::success();
}

}  // namespace

mlir::LogicalResult IotaOp::verify() { return verify_axis(*this); }

mlir::LogicalResult ViewOp::verify() {
  std::optional<Axes> permutation = getPermutation();
  if (!permutation) return verify_same_count(*this);
  mlir::FailureOr<TensorType> expected = transposed_type(getLoc(), getSource(), *permutation);
  if (failed(expected)) return mlir::failure();
  if (getType() != *expected) return emitOpError() << "must have the type " << *expected;
  return mlir::success();
}

mlir::LogicalResult SliceViewOp::verify() { return verify_slice(*this, getSource(), getResult()); }

mlir::LogicalResult ConcatViewOp::verify() {
  if (failed(verify_axis(*this))) return mlir::failure();
  int64_t total = 0;
  for (mlir::Value source : getSources()) {
    if (!agree_off_axis(source, getResult(), getAxis())) {
      return emitOpError() << source.getType() << " must match the result on all but axis "
                           << getAxis();
    }
    total += shape_of(source)[getAxis()];
  }
  if (total == getType().getDimSize(getAxis())) return mlir::success();
  return emitOpError() << "must have " << total << " elements along axis " << getAxis();
}

mlir::LogicalResult ReshapeOp::verify() { return verify_same_count(*this); }

std::optional<Access> ReshapeOp::sourceAccess(const Access& access) { return access; }

mlir::LogicalResult TransposeOp::inferReturnTypes(mlir::MLIRContext* /*context*/,
                                                  MaybeLocation location, Adaptor adaptor,
                                                  Types& types) {
  mlir::FailureOr<TensorType> type =
      transposed_type(location, adaptor.getInput(), adaptor.getPermutation());
  if (succeeded(type)) types.push_back(*type);
  return type;
}

std::optional<Access> TransposeOp::sourceAccess(const Access& access) {
  return access.restride(getType().getShape(),
                         pick(row_major_strides(shape_of(getInput())), getPermutation()));
}

mlir::LogicalResult BroadcastOp::verify() {
  if (failed(verify_rising(getLoc(), getAxes(), getType().getRank()))) return mlir::failure();
  if (llvm::equal(pick(getType().getShape(), getAxes()), shape_of(getInput()))) {
    return mlir::success();
  }
  return emitOpError() << "axes [" << getAxes() << "] of the result must have the input's shape";
}

std::optional<Access> BroadcastOp::sourceAccess(const Access& access) {
  llvm::SmallVector<int64_t> strides(getType().getRank(), 0);
  for (auto [axis, stride] : llvm::zip(getAxes(), row_major_strides(shape_of(getInput())))) {
    strides[axis] = stride;
  }
  return access.restride(getType().getShape(), strides);
}

mlir::LogicalResult SliceOp::verify() { return verify_slice(*this, getInput(), getResult()); }

std::optional<Access> SliceOp::sourceAccess(const Access& access) {
  if (count_of(getResult()) == 0) return Access();
  llvm::SmallVector<int64_t> strides = row_major_strides(shape_of(getInput()));
  int64_t first = 0;
  for (auto [stride, size, start, step] :
       llvm::zip(strides, getType().getShape(), getStarts(), getSteps())) {
    first += start * stride;
    // A step that is never taken may be so long that the product would overflow.
    if (size > 1) stride *= step;
  }
  std::optional<Access> moved = access.restride(getType().getShape(), strides);
  if (!moved) return std::nullopt;
  return Access(moved->digits(), moved->offset() + first);
}

mlir::LogicalResult InsertOp::verify() {
  return verify_slice(*this, getDestination(), getUpdate());
}
mlir::LogicalResult GatherOp::verify() { return verify_indices(*this, getTable()); }
mlir::LogicalResult ScatterOp::verify() { return verify_indices(*this, getDestination()); }
mlir::LogicalResult CumulateOp::verify() { return verify_axis(*this); }
mlir::LogicalResult ArgsortOp::verify() { return verify_axis(*this); }

mlir::LogicalResult ConvolutionOp::verify() {
  llvm::ArrayRef<int64_t> x = shape_of(getX());
  llvm::ArrayRef<int64_t> w = shape_of(getW());
  llvm::ArrayRef<int64_t> y = shape_of(getY());
  if (x.size() < 3 || x.size() > 5 || w.size() != x.size() || y.size() != x.size()) {
    return emitOpError("needs tensors of one rank, from 3 to 5");
  }
  size_t spatial = x.size() - 2;
  if (getStrides().size() != spatial || getDilations().size() != spatial ||
      getPadLow().size() != spatial) {
    return emitOpError() << "needs a stride, a dilation and a padding for each of " << spatial
                         << " spatial axes";
  }
  if (*llvm::min_element(getStrides()) < 1 || *llvm::min_element(getDilations()) < 1) {
    return emitOpError("needs positive strides and dilations");
  }
  if (x[0] != y[0]) return emitOpError() << "batch sizes differ: " << x[0] << " and " << y[0];
  int64_t groups = getGroupsAttr().getInt();
  if (y[1] == w[0] && w[0] % groups == 0 && x[1] % groups == 0 && x[1] / groups == w[1]) {
    return mlir::success();
  }
  return emitOpError() << "weights " << getW().getType() << " cannot take " << x[1]
                       << " channels to " << y[1] << " in " << groups << " groups";
}

mlir::LogicalResult ReduceOp::inferReturnTypes(mlir::MLIRContext* /*context*/,
                                               MaybeLocation location, Adaptor adaptor,
                                               Types& types) {
  TensorType input = type_of(adaptor.getInput());
  if (failed(verify_rising(location, adaptor.getAxes(), input.getRank()))) return mlir::failure();
  types.push_back(
      input.clone(pick(input.getShape(), other_axes(adaptor.getAxes(), input.getRank()))));
  return mlir::success();
}

mlir::LogicalResult PartialReduceOp::inferReturnTypes(mlir::MLIRContext* /*context*/,
                                                      MaybeLocation location, Adaptor adaptor,
                                                      Types& types) {
  llvm::SmallVector<int64_t> shape(shape_of(adaptor.getInput()));
  if (shape.empty()) return mlir::emitOptionalError(location, "a scalar has no rows to reduce");
  shape.front() = llvm::divideCeilSigned(shape.front(), adaptor.getRowsAttr().getInt());
  types.push_back(type_of(adaptor.getInput()).clone(shape));
  return mlir::success();
}

mlir::LogicalResult DotOp::inferReturnTypes(mlir::MLIRContext* /*context*/, MaybeLocation location,
                                            Adaptor adaptor, Types& types) {
  mlir::Value lhs = adaptor.getLhs();
  mlir::Value rhs = adaptor.getRhs();
  auto refuse = [&](llvm::StringRef reason) {
    return mlir::emitOptionalError(location, reason, ": lhs ", lhs.getType(), ", rhs ",
                                   rhs.getType());
  };
  if (element_of(lhs) != element_of(rhs)) return refuse("element types differ");
  if (rank_of(lhs) < 2 || rank_of(rhs) < 2) return refuse("operands need two axes or more");
  llvm::SmallVector<int64_t> shape(shape_of(lhs).drop_back(2));
  if (!llvm::equal(shape, shape_of(rhs).drop_back(2))) return refuse("leading axes differ");
  auto [m, lhs_k] = matrix_sizes(lhs, adaptor.getTransposeLhs());
  auto [rhs_k, n] = matrix_sizes(rhs, adaptor.getTransposeRhs());
  if (lhs_k != rhs_k) return refuse("inner sizes differ");
  shape.append({m, n});
  types.push_back(type_of(lhs).clone(shape));
  return mlir::success();
}

DotSizes DotOp::getSizes() {
  auto [m, k] = matrix_sizes(getLhs(), getTransposeLhs());
  llvm::ArrayRef<int64_t> shape = getType().getShape();
  return {.batch = mlir::ShapedType::getNumElements(shape.drop_back(2)),
          .m = m,
          .n = shape.back(),
          .k = k};
}

mlir::LogicalResult SoftmaxOp::verify() { return verify_axis(*this); }
mlir::LogicalResult SoftmaxGradOp::verify() { return verify_axis(*this); }
mlir::LogicalResult LogSoftmaxOp::verify() { return verify_axis(*this); }
mlir::LogicalResult LogSoftmaxGradOp::verify() { return verify_axis(*this); }

mlir::LogicalResult CrossEntropyOp::inferReturnTypes(mlir::MLIRContext* /*context*/,
                                                     MaybeLocation location, Adaptor adaptor,
                                                     Types& types) {
  if (failed(verify_cross_entropy(location, adaptor.getLogits(), adaptor.getLabels(),
                                  adaptor.getProperties().smoothing))) {
    return mlir::failure();
  }
  types.append(3, type_of(adaptor.getLogits()).clone(shape_of(adaptor.getLabels())));
  return mlir::success();
}

mlir::LogicalResult CrossEntropyGradOp::verify() {
  return verify_cross_entropy(getLoc(), getLogits(), getLabels(), getSmoothingAttr());
}

}  // namespace abele::ir
