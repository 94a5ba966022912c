#include "runtime/variable_store.h"

#include <iterator>

#include "runtime/fail.h"
#include "runtime/format/kernel_abi.h"

namespace abele::runtime {
namespace {

// An optimizer walks a weight and its moments in step. If they began at the same offset in a page,
// they would compete for the same cache sets, and each load would seem to depend on the last store.
constexpr std::int64_t kPageBytes = 4096;
// About a page over the golden ratio squared, so that neighbours in any short run land far apart.
constexpr std::int64_t kStaggerBytes = 25 * abi::kAlignment;
// Lower, and the padding outweighs the buffers; higher, and buffers that leave L1 still collide.
constexpr std::int64_t kMinStaggeredBytes = 4 * kPageBytes;

}  // namespace

VariableStore::VariableStore(const Device& device, std::span<const Signature::Variable> variables)
    : device_(device) {
  std::vector<std::int64_t> offsets;
  std::int64_t page_offset = 0;
  for (const Signature::Variable& variable : variables) {
    const std::int64_t size = variable.type.bytes();
    if (size >= kMinStaggeredBytes) {
      page_offset = (page_offset + kStaggerBytes) % kPageBytes;
      bytes_ = round_up(bytes_ - page_offset, kPageBytes) + page_offset;
    }
    offsets.push_back(bytes_);
    if (__builtin_add_overflow(bytes_, round_up(size, abi::kAlignment), &bytes_)) {
      fail<MemoryError>("the variables are too large to address");
    }
  }
  // One block, so that small variables share the huge pages too.
  memory_ = device.allocate(bytes_);
  for (std::size_t i = 0; i < variables.size(); ++i) {
    buffers_.emplace_back(memory_.get() + offsets[i], variables[i].type.bytes());
  }
}

void VariableStore::upload(std::size_t variable, const HostView& source) const {
  device_.copy(source.data(), buffers_[variable].data(), std::ssize(buffers_[variable]));
}

void VariableStore::download(std::size_t variable, const MutableHostView& destination) const {
  device_.copy(buffers_[variable].data(), destination.data(), std::ssize(buffers_[variable]));
}

}  // namespace abele::runtime
