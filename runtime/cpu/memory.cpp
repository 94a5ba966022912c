#include "runtime/cpu/memory.h"

#include <algorithm>

#include <sys/mman.h>

#include "runtime/fail.h"

namespace abele::runtime::cpu {
namespace {

constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;

}  // namespace

Memory map_memory(std::int64_t bytes) {
  const auto wanted = static_cast<std::size_t>(std::max<std::int64_t>(bytes, 1));
  const bool huge = wanted >= kHugePageBytes;
  // Only whole, aligned huge pages count, so leave room to round both ends. The slack that is
  // never touched costs no memory.
  const std::size_t mapped = huge ? wanted + 2 * kHugePageBytes : wanted;
  void* mapping = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) fail<MemoryError>("cannot allocate ", bytes, " bytes on the CPU");

  void* start = mapping;
  if (huge) {
    std::size_t space = mapped;
    std::align(kHugePageBytes, wanted, start, space);
    // Only a hint: where it is refused, small pages serve.
    madvise(start, space, MADV_HUGEPAGE);
  }
  return {static_cast<std::byte*>(start), [=](std::byte*) { munmap(mapping, mapped); }};
}

}  // namespace abele::runtime::cpu
