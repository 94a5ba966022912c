#include "ir/contents.h"

#include <utility>

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

namespace abele::ir {
namespace {

using Values = Contents::Values;

mlir::Value apply(mlir::OpBuilder& place, ViewOp view, mlir::Value source) {
  Builder b(view.getLoc(), place);
  if (view->hasAttr(kDetachedAttr)) source = b.make<DetachOp>(source);
  if (auto permutation = view.getPermutation()) return b.transpose(source, *permutation);
  return b.reshape(source, shape_of(view));
}

mlir::Value undo(mlir::OpBuilder& place, ViewOp view, mlir::Value result) {
  Builder b(view.getLoc(), place);
  if (auto permutation = view.getPermutation()) return b.transpose(result, inverse(*permutation));
  return b.reshape(result, shape_of(view.getSource()));
}

bool share_storage(mlir::ValueRange tensors) {
  llvm::DenseSet<mlir::Value> seen;
  for (mlir::Value tensor : tensors) {
    for (mlir::Value storage : storages_under(tensor)) {
      if (!seen.insert(storage).second) return true;
    }
  }
  return false;
}

}  // namespace

Values storages_under(mlir::Value tensor) {
  llvm::SmallSetVector<mlir::Value, 8> reached;
  reached.insert(tensor);
  Values storages;
  for (size_t next = 0; next < reached.size(); ++next) {
    if (mlir::Operation* op = reached[next].getDefiningOp(); is_view(op)) {
      reached.insert_range(op->getOperands());
    } else {
      storages.push_back(reached[next]);
    }
  }
  return storages;
}

void Contents::add_storage(mlir::Value tensor, mlir::Value initial) {
  nodes_[tensor] = {.root = tensor, .value = initial};
  trees_[tensor] = {.highest_known = tensor};
}

void Contents::add_view(mlir::Operation* view) {
  mlir::Value tensor = view->getResult(0);
  mlir::ValueRange sources = view->getOperands();
  if (mlir::isa<ViewOp>(view)) {
    Node source = nodes_.at(sources.front());
    nodes_[tensor] = {.root = source.root, .depth = source.depth + 1};
    return;
  }
  bool overlaps =
      llvm::any_of(sources, [&](mlir::Value source) { return tree_of(source).overlaps; });
  overlaps = overlaps || (sources.size() > 1 && share_storage(sources));
  nodes_[tensor] = {.root = tensor};
  trees_[tensor] = {.overlaps = overlaps};
}

mlir::Value Contents::read(mlir::Value tensor) {
  Values pending{root_of(tensor)};
  while (!pending.empty()) {
    mlir::Value root = pending.back();
    if (trees_[root].highest_known) {
      pending.pop_back();
      continue;
    }
    for (mlir::Value source : llvm::reverse(root.getDefiningOp()->getOperands())) {
      if (!tree_of(source).highest_known) pending.push_back(root_of(source));
    }
    if (pending.back() == root) derive_window(root);
  }
  return read_in_tree(tensor);
}

Values Contents::read(mlir::ValueRange tensors) {
  return llvm::map_to_vector(tensors, [&](mlir::Value tensor) { return read(tensor); });
}

void Contents::write(mlir::Value tensor, mlir::Value value) {
  llvm::SmallVector<Write> pending{{tensor, value, nullptr}};
  while (!pending.empty()) {
    Write next = pending.pop_back_val();
    if (next.changed) next.value = b_.select(next.changed, next.value, read(next.tensor));
    write_in_tree(next.tensor, next.value);
    if (!is_view(root_of(next.tensor).getDefiningOp()) || tree_of(next.tensor).isolated) continue;
    llvm::SmallVector<Write> further = pass_on(next);
    pending.append(further.rbegin(), further.rend());
    forget({root_of(next.tensor)});
  }
}

void Contents::write(mlir::ValueRange tensors, mlir::ValueRange values) {
  for (auto [tensor, value] : llvm::zip_equal(tensors, values)) write(tensor, value);
}

Values Contents::isolate(mlir::ValueRange targets, mlir::ValueRange used) {
  // For each storage, the one tree through which it is used, or null if there are several.
  llvm::DenseMap<mlir::Value, mlir::Value> only_way;
  for (mlir::Value tensor : used) {
    for (mlir::Value storage : storages_under(root_of(tensor))) {
      mlir::Value& way = only_way.try_emplace(storage, root_of(tensor)).first->second;
      if (way != root_of(tensor)) way = nullptr;
    }
  }
  // For each tree, the tensor through which it is written last.
  llvm::MapVector<mlir::Value, mlir::Value> last;
  for (mlir::Value tensor : targets) {
    Values storages = storages_under(root_of(tensor));
    bool alone = llvm::all_of(storages, [&](mlir::Value storage) { return only_way[storage]; });
    if (alone && !tree_of(tensor).overlaps) {
      tree_of(tensor).isolated = true;
      last[root_of(tensor)] = tensor;
    } else {
      for (mlir::Value storage : storages) last[storage] = storage;
    }
  }
  return llvm::to_vector(llvm::make_second_range(last));
}

void Contents::rejoin(mlir::ValueRange tensors, mlir::ValueRange values) {
  for (mlir::Value tensor : tensors) tree_of(tensor).isolated = false;
  write(tensors, values);
}

bool Contents::is_known(mlir::Value tensor) {
  const Node& node = nodes_.at(tensor);
  return node.value && node.version == tree_of(tensor).version;
}

void Contents::learn(mlir::Value tensor, mlir::Value value) {
  Node& node = nodes_[tensor];
  node.value = value;
  node.version = tree_of(tensor).version;
}

// No source's tree is stale.
void Contents::derive_window(mlir::Value window) {
  Values sources;
  for (mlir::Value source : window.getDefiningOp()->getOperands()) {
    sources.push_back(read_in_tree(source));
    tree_of(source).windows.push_back(window);
  }
  Builder b(window.getLoc(), b_);
  if (auto slice = window.getDefiningOp<SliceViewOp>()) {
    learn(window, b.slice(sources.front(), slice.getStarts(), shape_of(slice), slice.getSteps()));
  } else {
    learn(window, b.concat(sources, window.getDefiningOp<ConcatViewOp>().getAxis()));
  }
  trees_[window].highest_known = window;
}

mlir::Value Contents::read_in_tree(mlir::Value tensor) {
  Tree& tree = tree_of(tensor);
  llvm::SmallVector<ViewOp> way_down;
  while (!is_known(tensor)) {
    if (nodes_[tensor].depth > nodes_[tree.highest_known].depth) {
      way_down.push_back(tensor.getDefiningOp<ViewOp>());
      tensor = way_down.back().getSource();
    } else {
      auto view = tree.highest_known.getDefiningOp<ViewOp>();
      tree.highest_known = view.getSource();
      learn(view.getSource(), undo(b_, view, nodes_[view].value));
    }
  }
  mlir::Value value = nodes_[tensor].value;
  for (ViewOp view : llvm::reverse(way_down)) {
    value = apply(b_, view, value);
    learn(view, value);
  }
  return value;
}

void Contents::write_in_tree(mlir::Value tensor, mlir::Value value) {
  forget({root_of(tensor)});
  Tree& tree = tree_of(tensor);
  tree.highest_known = tensor;
  tree.last_write = b_.getLoc();
  learn(tensor, value);
}

// Makes these trees stale, with all that were derived from them.
void Contents::forget(Values roots) {
  while (!roots.empty()) {
    Tree& tree = trees_[roots.pop_back_val()];
    ++tree.version;
    tree.highest_known = nullptr;
    roots.append(std::exchange(tree.windows, {}));
  }
}

llvm::SmallVector<Contents::Write> Contents::pass_on(Write write) {
  mlir::Value window = root_of(write.tensor);
  mlir::Value value = read_in_tree(window);
  mlir::Value changed = trees_[window].overlaps ? write.changed : nullptr;
  for (auto view = write.tensor.getDefiningOp<ViewOp>(); view && changed;
       view = view.getSource().getDefiningOp<ViewOp>()) {
    changed = undo(b_, view, changed);
  }

  if (auto slice = window.getDefiningOp<SliceViewOp>()) {
    mlir::Value source = slice.getSource();
    auto place = [&](mlir::Value part, mlir::Value whole) {
      return b_.insert(whole, part, slice.getStarts(), slice.getSteps());
    };
    auto flags = [&](mlir::Value like, bool flag) {
      return b_.constant(type_of(like).clone(b_.getI1Type()), flag ? 1 : 0);
    };
    if (trees_[window].overlaps) {
      if (!changed) changed = flags(window, true);
      changed = place(changed, flags(source, false));
    }
    return {{source, place(value, read(source)), changed}};
  }

  auto concat = window.getDefiningOp<ConcatViewOp>();
  llvm::SmallVector<Write> writes;
  int64_t start = 0;
  for (mlir::Value source : concat.getSources()) {
    int64_t size = shape_of(source)[concat.getAxis()];
    auto part = [&](mlir::Value whole) -> mlir::Value {
      return whole ? b_.slice_axis(whole, concat.getAxis(), start, size) : whole;
    };
    writes.push_back({source, part(value), part(changed)});
    start += size;
  }
  return writes;
}

}  // namespace abele::ir
