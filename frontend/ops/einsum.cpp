#include "abele/ops/einsum.h"

#include <algorithm>
#include <map>
#include <string>

#include "frontend/ops/arrays.h"
#include "llvm/ADT/StringExtras.h"

namespace abele::ops {
namespace {

using detail::describe;
using detail::OpBuilder;
using ir::Term;

/// One character for each axis. Those that "..." stands for are 1, 2 and so on, from the last.
using Labels = std::string;

struct Labelled {
  Term value;
  Labels labels;
};

Labels unnamed_labels(std::size_t count) {
  Labels labels;
  for (; count > 0; --count) labels.push_back(static_cast<char>(count));
  return labels;
}

/// Those of `labels` that are among `others`, or that are not.
Labels filtered(const Labels& labels, const Labels& others, bool among = true) {
  Labels kept = labels;
  std::erase_if(kept, [&](char label) { return llvm::is_contained(others, label) != among; });
  return kept;
}

Labels without(const Labels& labels, const Labels& others) {
  return filtered(labels, others, /*among=*/false);
}

Axes axes_in(const Labels& labels, const Labels& wanted) {
  Axes axes;
  for (const char label : wanted) axes.push_back(static_cast<std::int64_t>(labels.find(label)));
  return axes;
}

class Equation {
 public:
  Equation(OpBuilder& b, std::string_view text, const std::vector<Tensor>& operands)
      : b_(b), text_(text) {
    std::string compact(text);
    std::erase(compact, ' ');
    const auto [left, right] = llvm::StringRef(compact).split("->");
    llvm::SmallVector<llvm::StringRef> terms;
    left.split(terms, ',');
    if (terms.size() != operands.size()) {
      refuse(llvm::formatv("has {0} terms for {1} operands", terms.size(), operands.size()));
    }
    for (const auto [term, operand] : llvm::zip(terms, operands)) add(term, operand);
    output_ = left.size() == compact.size() ? implied_output() : stated_output(right);
  }

  Term evaluate() {
    Labelled result = summed(simplified(inputs_.front()), needed_after(0));
    for (std::size_t next = 1; next < inputs_.size(); ++next) {
      const Labels needed = needed_after(next);
      result = product(result, summed(simplified(inputs_[next]), needed + result.labels), needed);
    }
    return arranged(result, output_);
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const {
    b_.fail<ValueError>("'{0}' {1}", text_, problem);
  }

  Labels parse(llvm::StringRef term, std::size_t unnamed) const {
    const auto [before, after] = term.split("...");
    if (!llvm::all_of(before, llvm::isAlpha) || !llvm::all_of(after, llvm::isAlpha)) {
      refuse(llvm::formatv("has a malformed term, '{0}'", term));
    }
    return before.str() + unnamed_labels(term.contains("...") ? unnamed : 0) + after.str();
  }

  void add(llvm::StringRef term, const Tensor& operand) {
    const Term value = b_.use(operand, detail::Accepts::numbers);
    if (!inputs_.empty()) b_.require_same_dtype(inputs_.front().value, value);
    const std::int64_t unnamed =
        std::max<std::int64_t>(operand.rank() - std::ssize(parse(term, 0)), 0);
    const Labels labels = parse(term, unnamed);
    if (std::ssize(labels) != operand.rank()) {
      refuse(llvm::formatv("has a term '{0}' for {1}", term, describe(value)));
    }
    for (const auto [label, size] : llvm::zip(labels, ir::shape_of(value))) {
      std::int64_t& known = sizes_.try_emplace(label, 1).first->second;
      if (known == 1) known = size;
      // Sizes of 1 broadcast between operands, but not along a diagonal.
      if ((size != 1 && size != known) || size != ir::shape_of(value)[labels.find(label)]) {
        refuse(
            llvm::formatv("gives one axis several sizes, at '{0}' for {1}", term, describe(value)));
      }
    }
    unnamed_ = std::max(unnamed_, unnamed);
    inputs_.push_back({value, labels});
    uses_ += labels;
  }

  Labels implied_output() const {
    Labels output = unnamed_labels(unnamed_);
    for (const char label : llvm::make_first_range(sizes_)) {
      if (llvm::isAlpha(label) && llvm::count(uses_, label) == 1) output.push_back(label);
    }
    return output;
  }

  Labels stated_output(llvm::StringRef term) const {
    Labels output = parse(term, unnamed_);
    if (unnamed_ > 0 && !term.contains("...")) refuse("lacks '...' in its output");
    for (const char label : output) {
      if (!sizes_.contains(label) || llvm::count(output, label) > 1) {
        refuse(llvm::formatv("has an unknown or repeated '{0}' in its output", label));
      }
    }
    return output;
  }

  Labels needed_after(std::size_t input) const {
    Labels needed = output_;
    for (const Labelled& later : llvm::drop_begin(inputs_, input + 1)) needed += later.labels;
    return needed;
  }

  Shape shape_for(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes_.at(label));
    b_.type(shape, detail::dtype_in(inputs_.front().value.getType()));
    return shape;
  }

  Term arranged(const Labelled& input, const Labels& order) const {
    return b_.transpose(input.value, axes_in(input.labels, order));
  }

  /// Without the axes that only broadcast, and with each label once.
  Labelled simplified(const Labelled& input) const {
    Labels labels;
    for (const auto [label, size] : llvm::zip(input.labels, ir::shape_of(input.value))) {
      if (size == sizes_.at(label)) labels.push_back(label);
    }
    Term value = b_.reshape(input.value, shape_for(labels));
    for (std::int64_t first = 0; first < std::ssize(labels);) {
      const char label = labels[first];
      const auto second = static_cast<std::int64_t>(labels.rfind(label));
      if (second == first) {
        ++first;
        continue;
      }
      auto order = ir::other_axes({first, second}, std::ssize(labels));
      order.append({first, second});
      value = detail::arrays::diagonal(b_.transpose(value, order));
      labels.erase(second, 1).erase(first, 1).push_back(label);
    }
    return {value, labels};
  }

  Labelled summed(const Labelled& input, const Labels& needed) const {
    const Axes axes = axes_in(input.labels, without(input.labels, needed));
    return {b_.reduce(ir::Reduction::sum, input.value, axes), filtered(input.labels, needed)};
  }

  Labelled product(const Labelled& left, const Labelled& rhs, const Labels& needed) const {
    const Labelled lhs = summed(left, needed + rhs.labels);
    const Labels shared = filtered(lhs.labels, rhs.labels);
    const Labels batch = filtered(shared, needed);
    const Labels inner = without(shared, needed);
    const Labels rows = without(lhs.labels, shared);
    const Labels columns = without(rhs.labels, shared);
    const Labels labels = batch + rows + columns;
    const Shape shape = shape_for(labels);
    if (inner.empty()) {
      const Term first = b_.spread(arranged(lhs, batch + rows), shape, axes_in(labels, columns));
      return {first * b_.spread(arranged(rhs, batch + columns), shape, axes_in(labels, rows)),
              labels};
    }
    const auto matrices = [&](const Labelled& input, const Labels& down, const Labels& across) {
      Shape sizes = {element_count(shape_for(down)), element_count(shape_for(across))};
      if (!batch.empty()) sizes.insert(sizes.begin(), element_count(shape_for(batch)));
      return b_.reshape(arranged(input, batch + down + across), sizes);
    };
    const Term first = matrices(lhs, rows, inner);
    return {b_.reshape(b_.dot(first, matrices(rhs, inner, columns)), shape), labels};
  }

  OpBuilder& b_;
  std::string_view text_;
  std::vector<Labelled> inputs_;
  Labels output_;
  /// The labels of all inputs, and the most axes that "..." stands for in any.
  Labels uses_;
  std::int64_t unnamed_ = 0;
  std::map<char, std::int64_t> sizes_;
};

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands, Location where) {
  OpBuilder b("einsum", where);
  return b.finish(Equation(b, equation, operands).evaluate());
}

}  // namespace abele::ops
