#include "abele/ops/collectives.h"

#include <cstdint>
#include <string_view>

#include "frontend/ops/choice.h"
#include "frontend/ops/widened.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/Support/MathExtras.h"

namespace abele::ops::collectives {
namespace {

using detail::Accepts;
using detail::describe;
using detail::OpBuilder;
using ir::CollectiveKind;
using ir::Reduction;
using ir::Term;

/// An `op`, as one of the dialect's reductions with a step before it and a step after it.
class Combination {
 public:
  Combination(OpBuilder& b, std::string_view op)
      : b_(b),
        recipe_(detail::choose<Recipe>(b, "op", op,
                                       {{"add", {Reduction::sum, Form::plain}},
                                        {"mean", {Reduction::sum, Form::mean}},
                                        {"mul", {Reduction::prod, Form::plain}},
                                        {"min", {Reduction::min, Form::plain}},
                                        {"max", {Reduction::max, Form::plain}},
                                        {"and", {Reduction::min, Form::logical}},
                                        {"or", {Reduction::max, Form::logical}},
                                        {"square_add", {Reduction::sum, Form::squares}}})) {}

  Reduction reduction() const { return recipe_.reduction; }

  /// The value of `t`, whose dtype must suit.
  Term use(const Tensor& t) const {
    if (recipe_.form == Form::mean) return detail::use_real(b_, t);
    const bool is_truth = recipe_.form == Form::logical && t.dtype() == bool_;
    return b_.use(t, is_truth ? Accepts::anything : Accepts::numbers);
  }

  /// What `x` contributes to the reduction.
  Term term(Term x) const {
    if (recipe_.form == Form::plain) return x;
    if (recipe_.form == Form::mean) return detail::floating(x);
    if (recipe_.form == Form::logical) {
      return b_.convert(b_.convert(x, b_.getI1Type()), b_.getIntegerType(8, /*isSigned=*/false));
    }
    const Term wide = detail::widened(x);
    return wide * wide;
  }

  /// The reduction of two terms.
  Term of(Term lhs, Term rhs) const {
    if (reduction() == Reduction::min) return b_.make<ir::MinOp>(lhs, rhs);
    if (reduction() == Reduction::max) return b_.make<ir::MaxOp>(lhs, rhs);
    return reduction() == Reduction::sum ? lhs + rhs : lhs * rhs;
  }

  /// The result, from the reduction of `count` terms, in the dtype of `like`.
  Term result(Term reduced, std::int64_t count, mlir::Value like) const {
    if (recipe_.form == Form::mean) reduced = reduced / static_cast<double>(count);
    return detail::typed_as(reduced, like);
  }

 private:
  enum class Form : std::uint8_t { plain, mean, squares, logical };
  struct Recipe {
    Reduction reduction;
    Form form;
  };

  OpBuilder& b_;
  Recipe recipe_;
};

/// The members of a replica's group. *Rows* are a matrix with a flat part for each of them.
class Members {
 public:
  Members(OpBuilder& b, const std::optional<ReplicaGrouping>& group)
      : b_(b), grouping_(b.grouping(group)) {
    if (detail::building_for_popxl() && !grouping_.is_const()) {
      b.fail<NotImplementedError>("under popxl a group needs a constant stride, which {0} lacks",
                                  to_string(grouping_.assignment()));
    }
  }

  std::int64_t size() const { return grouping_.group_size(); }

  void require_rank(std::string_view role, std::int64_t rank) const {
    if (rank < 0 || rank >= size()) {
      b_.fail<ValueError>("{0} {1} is out of range for a group of {2}", role, rank, size());
    }
  }

  /// The shape of one of the equal parts of `x` along `axis`.
  Shape part_shape(mlir::Value x, std::int64_t axis) const {
    Shape shape = ir::shape_of(x);
    if (shape[axis] % size() != 0) {
      b_.fail<ValueError>("axis {0} of {1} does not split into {2} equal parts", axis, describe(x),
                          size());
    }
    shape[axis] /= size();
    return shape;
  }

  /// Those parts as rows.
  Term split(Term x, std::int64_t axis) const {
    const auto [outer, inner] = sizes_around(part_shape(x, axis), axis);
    return b_.reshape(swapped(x, outer, size(), inner), {size(), outer * inner});
  }

  /// The reverse, for parts of `shape`.
  Term join(Term rows, Shape shape, std::int64_t axis) const {
    const auto [outer, inner] = sizes_around(shape, axis);
    shape[axis] *= size();
    return shaped(swapped(rows, size(), outer, inner), shape);
  }

  /// The elements of `x` as rows, with zeros to fill the last.
  Term chunks(Term x) const {
    const std::int64_t count = ir::count_of(x);
    const std::int64_t length = llvm::divideCeilSigned(count, size());
    const Term padded = b_.pad(b_.reshape(x, count), 0, size() * length - count,
                               ir::neutral_element(Reduction::sum, ir::element_of(x)));
    return b_.reshape(padded, {size(), length});
  }

  /// As `reshape`, but the result must be within the limits.
  Term shaped(Term x, const Shape& shape) const {
    return b_.reshape(x, b_.type(shape, detail::dtype_in(x.getType())).getShape());
  }

  Term own_row(Term rows) const {
    return b_.make<ir::OwnRowOp>(row_type(rows), rows, b_.member_index(grouping_),
                                 grouping_.assignment());
  }

  Term all_reduce(const Combination& combination, Term x) const {
    const Term term = combination.term(x);
    return combination.result(
        exchange(CollectiveKind::all_reduce, term, term.getType(), combination.reduction()), size(),
        x);
  }

  Term reduce_scatter(const Combination& combination, Term rows) const {
    const Term terms = combination.term(rows);
    return combination.result(
        exchange(CollectiveKind::reduce_scatter, terms, row_type(terms), combination.reduction()),
        size(), rows);
  }

  /// Gives rows.
  Term all_gather(Term x) const {
    const std::int64_t count = ir::count_of(x);
    const ir::TensorType rows = b_.type({size(), count}, detail::dtype_in(x.getType()));
    const Term row = b_.reshape(x, count);
    if (!detail::building_for_popxl() || !ir::is_float(ir::element_of(x))) {
      return exchange(CollectiveKind::all_gather, row, rows);
    }
    // PopXL's gradient is the member's own row, without the sum over the others.
    const Term gathered = exchange(CollectiveKind::all_gather, b_.make<ir::DetachOp>(row), rows);
    const Term own = b_.put(b_.constant(rows, 0), b_.member_index(grouping_), row, 0);
    return b_.make<ir::SurrogateOp>(gathered, own);
  }

  Term all_to_all(Term rows) const {
    return exchange(CollectiveKind::all_to_all, rows, rows.getType());
  }

  /// `routes` has sources and targets in turn.
  Term permute(Term x, llvm::ArrayRef<std::int64_t> routes) const {
    ir::CollectiveOp op = create(CollectiveKind::permute, x, x.getType());
    op.setRoutes(routes);
    return b_.term(op.getResult(0));
  }

  void barrier() const { create(CollectiveKind::barrier, {}, {}); }

 private:
  /// The products of the sizes before `axis`, and of the rest.
  static std::pair<std::int64_t, std::int64_t> sizes_around(llvm::ArrayRef<std::int64_t> shape,
                                                            std::int64_t axis) {
    return {llvm::product_of(shape.take_front(axis)), llvm::product_of(shape.drop_front(axis))};
  }

  static ir::TensorType row_type(mlir::Value rows) {
    return ir::type_of(rows).clone(ir::shape_of(rows).drop_front());
  }

  /// `x`, taken as [first, second, inner], with its first two axes exchanged.
  Term swapped(Term x, std::int64_t first, std::int64_t second, std::int64_t inner) const {
    if (first == 1 || second == 1) return x;
    return b_.transpose(b_.reshape(x, {first, second, inner}), {1, 0, 2});
  }

  ir::CollectiveOp create(CollectiveKind kind, mlir::ValueRange inputs,
                          mlir::TypeRange results) const {
    return ir::CollectiveOp::create(b_, results, kind, inputs, grouping_.assignment(),
                                    ir::ReductionAttr(), mlir::DenseI64ArrayAttr());
  }

  Term exchange(CollectiveKind kind, mlir::Value input, mlir::Type result,
                std::optional<Reduction> reduction = {}) const {
    ir::CollectiveOp op = create(kind, input, result);
    op.setReduction(reduction);
    return b_.term(op.getResult(0));
  }

  OpBuilder& b_;
  ReplicaGrouping grouping_;
};

Tensor finish_with_meta_shape(OpBuilder& b, mlir::Value result, Shape meta_shape) {
  b.set_meta_shape(std::move(meta_shape));
  return b.finish(result);
}

/// The tensor that `shard` was cut from, given the rows of all the shards.
Term unsharded(OpBuilder& b, Term rows, const Tensor& shard) {
  const Shape whole = shard.meta_shape();
  // The shard of a scalar has one element, and an empty meta_shape like any other tensor.
  if (whole.empty() && shard.shape() != Shape{1}) {
    b.fail<ValueError>("output_shape is 'meta_shape', but '{0}' is no shard, and has none",
                       shard.name());
  }
  const std::int64_t count = ir::count_of(rows);
  if (count < element_count(whole)) {
    b.fail<ValueError>("{0} shards of {1} elements do not fill the meta_shape {2}",
                       ir::shape_of(rows)[0], shard.nelms(), to_string(whole));
  }
  return b.reshape(b.slice_axis(b.reshape(rows, count), 0, 0, element_count(whole)), whole);
}

/// A result of a reduction within a replica, from the input in its place and that reduction.
using Outcome = Term (*)(OpBuilder&, Term input, Term reduced);

std::vector<Tensor> reduce_locally(OpBuilder b, const std::vector<Tensor>& ts, std::string_view op,
                                   Outcome outcome) {
  const Combination combination(b, op);
  if (ts.empty()) b.fail<ValueError>("there are no tensors to reduce");
  std::vector<Term> inputs;
  std::optional<Term> total;
  Shape meta_shape;
  for (const Tensor& t : ts) {
    const Term x = inputs.emplace_back(combination.use(t));
    b.require_same_dtype(inputs.front(), x);
    if (x.getType() != inputs.front().getType()) {
      b.fail<ValueError>("shapes differ: {0} and {1}", describe(inputs.front()), describe(x));
    }
    meta_shape = b.common_meta_shape(meta_shape, t.meta_shape());
    const Term term = detail::widened(combination.term(x));
    total = total ? combination.of(*total, term) : term;
  }
  const Term reduced = combination.result(*total, std::ssize(ts), inputs.front());
  std::vector<Tensor> results;
  results.reserve(ts.size());
  b.set_meta_shape(std::move(meta_shape));
  for (const Term x : inputs) results.push_back(b.finish(outcome(b, x, reduced)));
  return results;
}

}  // namespace

Tensor replicated_all_reduce(const Tensor& t, const AllReduceOptions& options, Location where) {
  OpBuilder b("replicated_all_reduce", where);
  const Combination combination(b, options.op);
  const Term reduced = Members(b, options.group).all_reduce(combination, combination.use(t));
  return finish_with_meta_shape(b, reduced, t.meta_shape());
}

Tensor replicated_all_reduce_(const Tensor& t, const AllReduceOptions& options, Location where) {
  OpBuilder b("replicated_all_reduce_", where);
  const Combination combination(b, options.op);
  const Term x = combination.use(t);
  b.set_meta_shape(t.meta_shape());
  return b.finish_in_place(x, Members(b, options.group).all_reduce(combination, x));
}

Tensor replicated_reduce_scatter(const Tensor& t, const ReduceScatterOptions& options,
                                 Location where) {
  OpBuilder b("replicated_reduce_scatter", where);
  const Combination combination(b, options.op);
  const Members members(b, options.group);
  const Term chunk = members.reduce_scatter(combination, members.chunks(combination.use(t)));
  return finish_with_meta_shape(
      b, chunk, options.configure_output_for_replicated_tensor_sharding ? t.shape() : Shape());
}

Tensor replica_sharded_slice(const Tensor& t, const std::optional<ReplicaGrouping>& group,
                             Location where) {
  OpBuilder b("replica_sharded_slice", where);
  const Members members(b, group);
  return finish_with_meta_shape(b, members.own_row(members.chunks(b.use(t))), t.shape());
}

Tensor replicated_slice(const Tensor& t, const ReplicatedSliceOptions& options, Location where) {
  OpBuilder b("replicated_slice", where);
  const Members members(b, options.group);
  const Term x = b.use(t);
  const std::int64_t axis = b.resolve_axis(x, options.axis);
  Shape shape = members.part_shape(x, axis);
  if (shape[axis] == 1) shape.erase(shape.begin() + axis);
  return finish_with_meta_shape(b, b.reshape(members.own_row(members.split(x, axis)), shape), {});
}

Tensor replicated_all_gather(const Tensor& t, const AllGatherOptions& options, Location where) {
  enum class Layout : std::uint8_t { concat, new_axis, meta_shape };
  OpBuilder b("replicated_all_gather", where);
  const Layout natural = t.meta_shape().empty() ? Layout::concat : Layout::meta_shape;
  const auto layout = detail::choose<Layout>(b, "output_shape", options.output_shape,
                                             {{"auto", natural},
                                              {"concat", Layout::concat},
                                              {"new_axis", Layout::new_axis},
                                              {"meta_shape", Layout::meta_shape}});
  const Members members(b, options.group);
  // Scalars are joined as if each had one axis.
  const Term x = t.rank() == 0 ? b.reshape(b.use(t), 1) : b.use(t);
  const Term rows = members.all_gather(x);
  if (layout == Layout::meta_shape) return finish_with_meta_shape(b, unsharded(b, rows, t), {});
  if (layout == Layout::concat) {
    const std::int64_t axis = b.resolve_axis(x, options.axis);
    return finish_with_meta_shape(b, members.join(rows, ir::shape_of(x), axis), {});
  }
  Shape stacked = t.shape();
  stacked.insert(stacked.begin(), members.size());
  return finish_with_meta_shape(b, members.shaped(rows, stacked), {});
}

Tensor broadcast(const Tensor& t, const BroadcastOptions& options, Location where) {
  OpBuilder b("broadcast", where);
  const Members members(b, options.group);
  members.require_rank("root", options.root);
  llvm::SmallVector<std::int64_t> routes;
  for (const std::int64_t target : llvm::seq(members.size())) routes.append({options.root, target});
  return finish_with_meta_shape(b, members.permute(b.use(t), routes), t.meta_shape());
}

Tensor all_to_all(const Tensor& t, const AllToAllOptions& options, Location where) {
  OpBuilder b("all_to_all", where);
  const Members members(b, options.group);
  const Term x = b.use(t);
  const std::int64_t split_axis = b.resolve_axis(x, options.split_axis);
  const std::int64_t concat_axis = b.resolve_axis(x, options.concat_axis);
  const Term rows = members.all_to_all(members.split(x, split_axis));
  return finish_with_meta_shape(
      b, members.join(rows, members.part_shape(x, split_axis), concat_axis), {});
}

Tensor permute(const Tensor& t, const std::vector<Route>& pairs,
               const std::optional<ReplicaGrouping>& group, Location where) {
  OpBuilder b("permute", where);
  const Members members(b, group);
  llvm::SmallVector<std::int64_t> routes;
  llvm::DenseSet<std::int64_t> targets;
  for (const auto& [source, target] : pairs) {
    members.require_rank("source", source);
    members.require_rank("target", target);
    if (!targets.insert(target).second) b.fail<ValueError>("target {0} is named twice", target);
    routes.append({source, target});
  }
  return finish_with_meta_shape(b, members.permute(b.use(t), routes), t.meta_shape());
}

void barrier(const std::optional<ReplicaGrouping>& group, Location where) {
  OpBuilder b("barrier", where);
  Members(b, group).barrier();
  b.commit();
}

std::vector<Tensor> all_reduce(const std::vector<Tensor>& ts, const std::string& op,
                               Location where) {
  return reduce_locally({"all_reduce", where}, ts, op,
                        [](OpBuilder&, Term, Term reduced) { return reduced; });
}

std::vector<Tensor> all_reduce_identical_inputs(const std::vector<Tensor>& ts,
                                                const std::string& op, Location where) {
  return reduce_locally({"all_reduce_identical_inputs", where}, ts, op,
                        [](OpBuilder& b, Term input, Term reduced) {
                          return b.make<ir::SurrogateOp>(input, reduced);
                        });
}

std::vector<Tensor> all_reduce_identical_grad_inputs(const std::vector<Tensor>& ts,
                                                     const std::string& op, Location where) {
  return reduce_locally({"all_reduce_identical_grad_inputs", where}, ts, op,
                        [](OpBuilder& b, Term input, Term reduced) {
                          return b.make<ir::SurrogateOp>(reduced, input);
                        });
}

}  // namespace abele::ops::collectives
