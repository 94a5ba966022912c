#include "abele/ops/loss.h"

#include <utility>

#include "frontend/op_builder.h"
#include "frontend/ops/factor.h"
#include "frontend/ops/widened.h"

namespace abele::ops {
namespace {

using detail::Accepts;
using detail::describe;
using detail::OpBuilder;
using ir::Term;

constexpr double kLeastProbability = 1e-7;
/// About the least normal float16.
constexpr double kLeastFloat16Probability = 6.104e-5;

bool can_hold(mlir::Type integer, std::int64_t number) {
  const unsigned width = integer.getIntOrFloatBitWidth();
  return ir::is_unsigned(integer) ? number >= 0 && llvm::isUIntN(width, number)
                                  : llvm::isIntN(width, number);
}

/// Rows of scores with a label each, some of which may be ignored.
class Classified {
 public:
  Classified(OpBuilder& b, const Tensor& scores, const Tensor& labels,
             std::optional<std::int64_t> ignore_index, std::string reduction)
      : b_(b),
        given_(detail::use_real(b, scores)),
        scores_(detail::floating(given_)),
        labels_(b.use(labels, Accepts::integers)),
        reduction_(std::move(reduction)) {
    check();
    if (ignore_index && can_hold(ir::element_of(labels_), *ignore_index)) {
      const Term ignored = b.filled(labels_, HostArray::scalar(*ignore_index));
      counts_ = b.compare(ir::Comparison::ne, labels_, ignored);
      labels_ = b.mask(counts_, labels_);
      // So that not even a NaN in an ignored row reaches a gradient.
      scores_ = keep_counted(scores_);
    }
    labels_ = b.make<ir::CheckIndexOp>(labels_, classes(), std::string(b.function) + ": label");
  }

  Term scores() const { return scores_; }
  Term labels() const { return labels_; }
  Term one_hot() const { return b_.one_hot(labels_, classes()); }

  /// Each row's score for its label.
  Term picked(Term one_hot) const {
    return b_.reduce(ir::Reduction::sum, b_.mask(one_hot, scores_), ir::rank_of(labels_));
  }

  /// `value`, which has the shape of the labels or of the scores, with 0 in ignored rows.
  Term keep_counted(Term value) const {
    if (!counts_) return value;
    const auto class_axis = llvm::to_vector(llvm::seq(ir::rank_of(counts_), ir::rank_of(value)));
    return b_.mask(b_.spread(counts_, ir::shape_of(value), class_axis), value);
  }

  /// `value`, over the number of rows that count if the reduction is a mean.
  Term averaged(Term value) const {
    if (reduction_ != "mean") return value;
    if (!counts_) return value / static_cast<double>(ir::count_of(labels_));
    const Term count = total(b_.convert(counts_, ir::element_of(value)));
    const Term divisor = b_.make<ir::MaxOp>(count, b_.constant_like(count, 1));
    return value / b_.broadcast_to(divisor, ir::shape_of(value));
  }

  Term reduced(Term losses) const {
    const Term kept = keep_counted(losses);
    return reduction_ == "none" ? kept : averaged(total(kept));
  }

  Term negative_log(Term probability) const {
    const double least =
        ir::element_of(given_).isF16() ? kLeastFloat16Probability : kLeastProbability;
    return -b_.make<ir::LogOp>(
        b_.make<ir::MaxOp>(probability, b_.constant_like(probability, least)));
  }

  Tensor finish(Term result) const { return b_.finish(detail::typed_as(result, given_)); }

 private:
  void check() const {
    if (reduction_ != "mean" && reduction_ != "sum" && reduction_ != "none") {
      b_.fail<ValueError>("reduction must be 'mean', 'sum' or 'none', got '{0}'", reduction_);
    }
    if (ir::rank_of(scores_) == 0 || classes() == 0) {
      b_.fail<ValueError>("{0} has no classes along a last axis", describe(given_));
    }
    if (ir::shape_of(scores_).drop_back() != ir::shape_of(labels_)) {
      b_.fail<ValueError>("the labels are {0}, but must have the shape of {1} less its last axis",
                          describe(labels_), describe(given_));
    }
  }

  std::int64_t classes() const { return ir::shape_of(scores_).back(); }

  Term total(Term value) const {
    return b_.reduce(ir::Reduction::sum, value, llvm::to_vector(llvm::seq(ir::rank_of(value))));
  }

  OpBuilder& b_;
  Term given_;
  Term scores_;
  /// In range, with class 0 for an ignored one.
  Term labels_;
  std::string reduction_;
  /// True in the rows that are not ignored. Null if none can be.
  mlir::Value counts_;
};

template <typename Op>
Tensor along_axis(OpBuilder b, const Tensor& t, std::int64_t axis) {
  const Term value = detail::use_real(b, t);
  const Term result = b.make<Op>(detail::floating(value), b.resolve_axis(value, axis));
  return b.finish(detail::typed_as(result, value));
}

}  // namespace

Tensor softmax(const Tensor& t, std::int64_t axis, Location where) {
  return along_axis<ir::SoftmaxOp>({"softmax", where}, t, axis);
}

Tensor log_softmax(const Tensor& t, std::int64_t axis, Location where) {
  return along_axis<ir::LogSoftmaxOp>({"log_softmax", where}, t, axis);
}

Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions& options,
                     Location where) {
  OpBuilder b("cross_entropy", where);
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1)) {
    b.fail<ValueError>("label_smoothing must lie in [0, 1], got {0}",
                       describe(options.label_smoothing));
  }
  const Classified rows(b, logits, labels, options.ignore_index, options.reduction);
  return rows.finish(rows.reduced(b.make<ir::CrossEntropyOp>(
      rows.scores(), rows.labels(), b.getF64FloatAttr(options.label_smoothing))));
}

Tensor nll_loss(const Tensor& probs, const Tensor& labels, const NllLossOptions& options,
                Location where) {
  OpBuilder b("nll_loss", where);
  const Classified rows(b, probs, labels, options.ignore_index, options.reduction);
  const Term picked = rows.picked(rows.one_hot());
  return rows.finish(rows.reduced(options.log_prob ? -picked : rows.negative_log(picked)));
}

std::pair<Tensor, Tensor> nll_loss_with_softmax_grad(const Tensor& probs, const Tensor& labels,
                                                     const NllLossGradOptions& options,
                                                     Location where) {
  OpBuilder b("nll_loss_with_softmax_grad", where);
  const Classified rows(b, probs, labels, options.ignore_index, options.reduction);
  const Term one_hot = rows.one_hot();
  const Term loss = rows.reduced(rows.negative_log(rows.picked(one_hot)));
  const Term error = rows.scores() - b.convert(one_hot, ir::element_of(rows.scores()));
  const Term scaled = detail::Factor(b, "loss_grad", options.loss_grad).times(error);
  const Term gradient = rows.keep_counted(rows.averaged(scaled));
  return {rows.finish(loss), rows.finish(gradient)};
}

}  // namespace abele::ops
