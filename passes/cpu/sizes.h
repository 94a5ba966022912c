#pragma once

#include <algorithm>
#include <cstdint>

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/MathExtras.h"

// The arithmetic of cutting work into pieces.
namespace abele::passes::cpu {

inline int64_t round_up(int64_t size, int64_t unit) {
  return llvm::divideCeilSigned(size, unit) * unit;
}

/// The largest piece if `extent` is cut evenly into as few as have at most `limit`.
inline int64_t even_piece(int64_t extent, int64_t limit) {
  return llvm::divideCeilSigned(extent,
                                llvm::divideCeilSigned(extent, std::max<int64_t>(limit, 1)));
}

/// For estimates of work: it stops growing well before it, or a sum of a few, could overflow.
inline int64_t capped_product(llvm::ArrayRef<int64_t> factors) {
  constexpr uint64_t kPlenty = uint64_t{1} << 60;
  uint64_t product = 1;
  for (const int64_t factor : factors) {
    product = std::min(llvm::SaturatingMultiply<uint64_t>(product, factor), kPlenty);
  }
  return static_cast<int64_t>(product);
}

}  // namespace abele::passes::cpu
