// `Tensor::at` and `Tensor::set`.

#include "abele/subscript.h"

#include <algorithm>
#include <variant>

#include "frontend/host_data.h"
#include "frontend/ops/arrays.h"

namespace abele {
namespace {

using namespace detail::arrays;
using detail::describe;
using detail::OpBuilder;
using ir::Term;

using Key = std::vector<Subscript>;

template <typename... Kinds>
bool is_one_of(const Subscript& entry) {
  return (std::holds_alternative<Kinds>(entry.value) || ...);
}

Term use_array(OpBuilder& b, const Subscript& entry) {
  if (const auto* tensor = std::get_if<Tensor>(&entry.value)) return b.use(*tensor);
  const auto& data = std::get<HostView>(entry.value);
  // An empty list has no dtype of its own.
  return b.add_constant(HostArray(data, data.size() == 0 ? int32 : data.dtype()));
}

/// The mask in the shape of `value`, if that is what the key is.
std::optional<Term> mask_in(OpBuilder& b, const Key& key, mlir::Value value) {
  if (key.size() != 1) return std::nullopt;
  const auto* tensor = std::get_if<Tensor>(&key.front().value);
  const auto* data = std::get_if<HostView>(&key.front().value);
  if ((tensor == nullptr || tensor->dtype() != bool_) &&
      (data == nullptr || data->dtype() != bool_)) {
    return std::nullopt;
  }
  const Term mask = b.convert(use_array(b, key.front()), b.getI1Type());
  // PopXL matches such a mask with the last axes, and NumPy with the first.
  if (ir::rank_of(mask) > 0 && ir::rank_of(mask) < ir::rank_of(value) &&
      !detail::building_for_popxl()) {
    b.fail<IndexError>("the mask is {0}, but needs an axis for each of {1}; add axes of size 1",
                       describe(mask), describe(value));
  }
  return stretched(b, "the mask", mask, ir::shape_of(value));
}

/// What a key selects. First comes a box. If there are index arrays, the axes that they index are
/// then moved together and merged, so that one `take` or `put` serves them all.
class Selection {
 public:
  Selection(OpBuilder& b, Term source, const Key& key, Stray stray)
      : b_(b), source_(source), stray_(stray), box_(ir::shape_of(source)) {
    const std::int64_t ellipses = llvm::count_if(key, is_one_of<Ellipsis>);
    const std::int64_t named = std::ssize(key) - ellipses - llvm::count_if(key, is_one_of<NewAxis>);
    if (ellipses > 1) b.fail<IndexError>("a key may have one ellipsis, got {0}", ellipses);
    if (named > ir::rank_of(source)) {
      b.fail<IndexError>("{0} indices are too many for {1}", named, describe(source));
    }
    unnamed_ = ir::rank_of(source) - named;
    for (const Subscript& entry : key) add(entry);
    while (axis_ < ir::rank_of(source)) keep_axis();
    b.type(shape_, dtype());

    // NumPy's rule: the arrays' axes go first, unless all arrays and integers are side by side.
    const auto picks = is_one_of<std::int64_t, Tensor, HostView>;
    const auto first = llvm::find_if(key, picks);
    const bool is_scattered =
        std::any_of(std::find_if_not(first, key.end(), picks), key.end(), picks);
    if (at_ && !is_scattered) place_ = indexed_.front();
    order_ = ir::other_axes(indexed_, std::ssize(shape_));
    order_.insert(order_.begin() + place_, indexed_.begin(), indexed_.end());
  }

  Term read() {
    const Term part = b_.reshape(box_.of(source_), shape_);
    if (!at_) return part;
    const Term table = merged(b_.transpose(part, order_));
    with_axis_replaced(b_, table, place_, ir::shape_of(at_));
    return b_.take(table, at_, place_);
  }

  /// The source, with `value` in place of the selection.
  Term written(Term value) {
    if (at_) {
      const Term turned = b_.transpose(b_.reshape(box_.of(source_), shape_), order_);
      const Term table = merged(turned);
      const ir::TensorType selected = with_axis_replaced(b_, table, place_, ir::shape_of(at_));
      const Term changed =
          b_.put(table, at_, stretched(b_, "the value", value, selected.getShape()), place_);
      value = b_.transpose(b_.reshape(changed, ir::shape_of(turned)), ir::inverse(order_));
    }
    const Term part = b_.reshape(stretched(b_, "the value", value, shape_), box_.sizes);
    return b_.insert(source_, part, box_.starts, box_.steps);
  }

 private:
  DType dtype() const { return detail::dtype_in(source_.getType()); }
  void keep_axis() { shape_.push_back(box_.sizes[axis_++]); }

  void add(const Subscript& entry) {
    if (const auto* index = std::get_if<std::int64_t>(&entry.value)) {
      require_in_range(*index);
      box_.starts[axis_] = *index < 0 ? *index + box_.sizes[axis_] : *index;
      box_.sizes[axis_++] = 1;
    } else if (const auto* part = std::get_if<Range>(&entry.value)) {
      box_.narrow(b_, axis_, *part);
      keep_axis();
    } else if (is_one_of<NewAxis>(entry)) {
      shape_.push_back(1);
    } else if (is_one_of<Ellipsis>(entry)) {
      for (std::int64_t count = 0; count < unnamed_; ++count) keep_axis();
    } else {
      add_array(entry);
    }
  }

  void add_array(const Subscript& entry) {
    const Term indices = use_array(b_, entry);
    if (ir::is_bool(ir::element_of(indices))) b_.fail<TypeError>("a mask must be the whole key");
    const std::int64_t size = box_.sizes[axis_];
    Term at = positions(b_, indices, size, stray_);
    if (const auto* data = std::get_if<HostView>(&entry.value)) {
      const HostArray known = detail::converted(b_, *data, int64);
      for (const std::int64_t index : known.span<std::int64_t>()) require_in_range(index);
    }
    if (at_) {
      const Shape shape = b_.common_shape(at_, at);
      const mlir::Type element = index_element(b_, merged_size_ * size);
      const Term major = b_.expand(b_.convert(at_, element), shape) * static_cast<double>(size);
      at = major + b_.expand(b_.convert(at, element), shape);
    }
    at_ = at;
    merged_size_ *= size;
    indexed_.push_back(std::ssize(shape_));
    keep_axis();
  }

  void require_in_range(std::int64_t index) const {
    const std::int64_t size = box_.sizes[axis_];
    if (index < -size || index >= size) {
      b_.fail<IndexError>("index {0} is out of range for axis {1} of {2}", index, axis_,
                          describe(source_));
    }
  }

  Term merged(Term turned) const {
    Shape shape = ir::shape_of(turned).take_front(place_);
    shape.push_back(merged_size_);
    llvm::append_range(shape, ir::shape_of(turned).drop_front(place_ + indexed_.size()));
    return b_.reshape(turned, shape);
  }

  OpBuilder& b_;
  Term source_;
  Stray stray_;
  Box box_;
  /// The next axis of the source, and how many of them an ellipsis stands for.
  std::int64_t axis_ = 0;
  std::int64_t unnamed_ = 0;
  /// Of the box, without the axes that integers pick from, and with the new ones.
  Shape shape_;
  /// The axes of `shape_` that arrays index, and the order that puts them together at `place_`.
  Axes indexed_;
  llvm::SmallVector<std::int64_t> order_;
  std::int64_t place_ = 0;
  /// Positions along the merged axis. Null without arrays.
  mlir::Value at_;
  std::int64_t merged_size_ = 1;
};

}  // namespace

Tensor Tensor::at(const Key& key, Location where) const {
  OpBuilder b("at", where);
  const Term source = b.use(*this);
  if (const std::optional<Term> mask = mask_in(b, key, source))
    return b.finish(b.mask(*mask, source));
  return b.finish(Selection(b, source, key, stray_in_gather()).read());
}

void Tensor::set(const Key& key, const Operand& value, Location where) const {
  OpBuilder b("set", where);
  const Term target = b.use(*this);
  const Term given = b.use(value, dtype());
  b.require_same_dtype(target, given);
  const std::optional<Term> mask = mask_in(b, key, target);
  b.assign(target, mask ? b.select(*mask, stretched(b, "the value", given, shape()), target)
                        : Selection(b, target, key, Stray::faults).written(given));
  b.commit();
}

}  // namespace abele
