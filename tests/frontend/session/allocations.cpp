#include "tests/frontend/session/allocations.h"

#include <atomic>
#include <cerrno>
#include <cstddef>

#include "abele/export.h"

namespace {

std::atomic<std::int64_t> calls = 0;

void* counted(void* memory) {
  ++calls;
  return memory;
}

}  // namespace

std::int64_t abele::test::allocations() { return calls; }

#ifdef ABELE_SANITIZE

// The sanitizer owns the allocator, and calls this hook.
extern "C" ABELE_API void count_allocation(void* memory,
                                           std::size_t) asm("__sanitizer_malloc_hook");
void count_allocation(void* memory, std::size_t) { counted(memory); }

#else

// These replace the C library's functions for the whole process, and pass each call on to it.
extern "C" {

void* libc_malloc(std::size_t) asm("__libc_malloc");
void* libc_calloc(std::size_t, std::size_t) asm("__libc_calloc");
void* libc_realloc(void*, std::size_t) asm("__libc_realloc");
void* libc_memalign(std::size_t, std::size_t) asm("__libc_memalign");

ABELE_API void* malloc(std::size_t size) noexcept { return counted(libc_malloc(size)); }

ABELE_API void* calloc(std::size_t count, std::size_t size) noexcept {
  return counted(libc_calloc(count, size));
}

ABELE_API void* realloc(void* memory, std::size_t size) noexcept {
  return counted(libc_realloc(memory, size));
}

ABELE_API void* memalign(std::size_t alignment, std::size_t size) noexcept {
  return counted(libc_memalign(alignment, size));
}

ABELE_API void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return memalign(alignment, size);
}

ABELE_API int posix_memalign(void** memory, std::size_t alignment, std::size_t size) noexcept {
  *memory = memalign(alignment, size);
  return *memory != nullptr ? 0 : ENOMEM;
}
}

#endif
