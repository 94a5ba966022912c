#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "passes/memory/lifetimes.h"

namespace abele::passes {

/// A value, for one span of its lifetime.
struct Tenant : Span {
  mlir::Value value;
};

/// Memory that values of one size occupy in turn.
struct Buffer {
  /// By their starts. No two overlap, unless the buffer is read-only.
  std::map<Time, Tenant> tenants;
  /// Null until it is pinned to a slot or a variable, or given a place in the frame.
  ir::BufferAttr place;
  bool is_read_only = false;

  Time start() const { return tenants.begin()->second.start; }
  Time end() const { return tenants.rbegin()->second.end; }
  int64_t bytes() const { return ir::bytes_of(tenants.begin()->second.value); }
};

/// Whether some result of `op` may be able to overwrite an input.
bool works_in_place(mlir::Operation* op);

/// Starts with a buffer for each lifetime, and merges them.
class Buffers {
 public:
  explicit Buffers(const Lifetimes& lifetimes);

  Buffer& of(mlir::Value value) { return buffers_[owners_[lifetimes_.number_of(value)]]; }
  auto all() {
    return llvm::make_filter_range(buffers_, [](const Buffer& b) { return !b.tenants.empty(); });
  }

  /// Makes two values share a buffer. The caller knows that they can.
  void merge(mlir::Value a, mlir::Value b);
  /// Makes them share one if no value suffers, and says whether they now do.
  bool try_merge(mlir::Value a, mlir::Value b);

 private:
  bool can_share(const Buffer& a, const Buffer& b) const;
  bool can_follow(const Tenant& first, const Tenant& second) const;

  const Lifetimes& lifetimes_;
  std::vector<Buffer> buffers_;
  /// The position in `buffers_` for each lifetime.
  std::vector<unsigned> owners_;
};

}  // namespace abele::passes
