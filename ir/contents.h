#pragma once

#include <cstdint>

#include "ir/builder.h"
#include "llvm/ADT/DenseMap.h"

namespace abele::ir {

/// Marks a `view` through which no gradient reaches the source.
inline constexpr llvm::StringLiteral kDetachedAttr = "abele.detached";

inline bool is_view(mlir::Operation* op) {
  return mlir::isa_and_present<ViewOp, SliceViewOp, ConcatViewOp>(op);
}

/// The storages that a tensor as built is, or is a view of, each once.
llvm::SmallVector<mlir::Value> storages_under(mlir::Value tensor);

/// The functional value that each tensor of a graph as built holds at the moment.
///
/// A `view` has all the elements of its source, so either gives the other, and such views form a
/// tree. A write makes one node known and all others stale, and a read derives only the nodes
/// between the known ones and its own. So a long chain of views costs nothing while writes and
/// reads stay near each other.
///
/// The root of a tree is a storage or a window, that is, a `slice_view` or a `concat_view`. A write
/// to a window goes on to its sources at once, and a read derives it from them again.
class Contents {
 public:
  using Values = llvm::SmallVector<mlir::Value>;

  explicit Contents(Builder& builder) : b_(builder) {}

  void add_storage(mlir::Value tensor, mlir::Value initial);
  void add_view(mlir::Operation* view);

  /// Where `storage` was last written, if it was.
  mlir::LocationAttr last_write(mlir::Value storage) const { return trees_.at(storage).last_write; }

  mlir::Value read(mlir::Value tensor);
  Values read(mlir::ValueRange tensors);
  void write(mlir::Value tensor, mlir::Value value);
  void write(mlir::ValueRange tensors, mlir::ValueRange values);

  /// Prepares for a region that touches only `used`, and of those writes only `targets`. Returns
  /// tensors, no two of which overlap, that hold all that it writes. Until `rejoin`, a window among
  /// them keeps its writes to itself, so a loop over a slice costs no more than the slice.
  Values isolate(mlir::ValueRange targets, mlir::ValueRange used);
  /// Gives the tensors that `isolate` returned their values after the region.
  void rejoin(mlir::ValueRange tensors, mlir::ValueRange values);

 private:
  struct Node {
    mlir::Value root;
    int64_t depth = 0;
    /// Holds while `version` is that of the tree.
    mlir::Value value;
    int64_t version = 0;
  };

  struct Tree {
    int64_t version = 0;
    /// The known nodes are a subtree with this root. Null for a window that is stale.
    mlir::Value highest_known;
    mlir::LocationAttr last_write;
    /// The windows that were derived from this version.
    Values windows;
    /// Whether the tree may hold an element of some storage twice.
    bool overlaps = false;
    bool isolated = false;
  };

  /// In a tree that overlaps, `changed` marks the elements that the write really touches, so that
  /// an element's untouched twin cannot undo it. Null stands for all of them.
  struct Write {
    mlir::Value tensor;
    mlir::Value value;
    mlir::Value changed;
  };

  mlir::Value root_of(mlir::Value tensor) const { return nodes_.at(tensor).root; }
  Tree& tree_of(mlir::Value tensor) { return trees_[root_of(tensor)]; }
  bool is_known(mlir::Value tensor);
  void learn(mlir::Value tensor, mlir::Value value);
  void derive_window(mlir::Value window);
  mlir::Value read_in_tree(mlir::Value tensor);
  void write_in_tree(mlir::Value tensor, mlir::Value value);
  void forget(Values roots);
  /// The writes to a window's sources that a write to its tree amounts to, in order.
  llvm::SmallVector<Write> pass_on(Write write);

  Builder& b_;
  llvm::DenseMap<mlir::Value, Node> nodes_;
  llvm::DenseMap<mlir::Value, Tree> trees_;
};

}  // namespace abele::ir
