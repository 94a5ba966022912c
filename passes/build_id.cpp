#include "passes/build_id.h"

#include <cstdint>
#include <span>

#include <link.h>

#include "llvm-c/Core.h"
#include "llvm/ADT/StringExtras.h"
#include "mlir/IR/Verifier.h"

namespace abele::passes {
namespace {

struct Search {
  std::uintptr_t address;
  std::string notes;
};

/// Takes the notes of the loaded object that holds the address. Its build ID is one of them.
int take_notes(dl_phdr_info* object, size_t /*size*/, void* data) {
  Search& search = *static_cast<Search*>(data);
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const bool holds_address = llvm::any_of(segments, [&](const auto& segment) {
    return segment.p_type == PT_LOAD &&
           search.address - (object->dlpi_addr + segment.p_vaddr) < segment.p_memsz;
  });
  if (!holds_address) return 0;
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers.
    const auto* start = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
    search.notes.append(start, segment.p_filesz);
  }
  return 1;
}

template <typename Function>
std::string id_of_library_with(Function* function) {
  Search search{reinterpret_cast<std::uintptr_t>(function)};
  dl_iterate_phdr(take_notes, &search);
  return llvm::toHex(search.notes);
}

}  // namespace

const std::string& compiler_build_id() {
  static const std::string id = id_of_library_with(&take_notes) + "-" +
                                id_of_library_with(&mlir::verify) + "-" +
                                id_of_library_with(&LLVMGetVersion);
  return id;
}

}  // namespace abele::passes
