#include "passes/cpu/code_cache.h"

#include <cstdlib>
#include <system_error>

#include "llvm-c/Core.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SHA256.h"

namespace abele::passes::cpu {
namespace {

/// Raise this with any change that turns the same kernels into other code: to the lowering, the
/// code generator's settings or the linker's. The emitters' changes show in the kernels' text.
constexpr int kLoweringVersion = 1;

std::string sha256(llvm::ArrayRef<llvm::StringRef> pieces) {
  llvm::SHA256 hash;
  for (llvm::StringRef piece : pieces) hash.update(piece);
  return llvm::toHex(hash.final(), /*LowerCase=*/true);
}

/// Everything that decides the code.
std::string describe_inputs(mlir::ModuleOp kernels, const Target& target) {
  // The version of the library that is loaded, which may be newer than that of its headers.
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  LLVMGetVersion(&major, &minor, &patch);

  std::string text;
  llvm::raw_string_ostream out(text);
  out << "lowering " << kLoweringVersion << ", LLVM " << major << '.' << minor << '.' << patch
      << ", " << target.name << " tuned for " << target.tuning << " with ";
  llvm::interleaveComma(target.features, out);
  out << '\n';
  kernels->print(out, mlir::OpPrintingFlags().printGenericOpForm().enableDebugInfo(false));
  return text;
}

}  // namespace

CacheEntry::CacheEntry(const std::filesystem::path& folder, mlir::ModuleOp kernels,
                       const Target& target)
    : path_(folder / (sha256({describe_inputs(kernels, target)}) + ".unit")) {}

// The file holds the checksum, a newline and the code.
std::optional<std::string> CacheEntry::load() const {
  // Read, not mapped: a mapped file that is cut short would raise a signal.
  const auto file = llvm::MemoryBuffer::getFileAsStream(path_.native());
  if (!file) return std::nullopt;
  const auto [stored_checksum, code] = (*file)->getBuffer().split('\n');
  if (stored_checksum != checksum(code)) return std::nullopt;
  return code.str();
}

void CacheEntry::store(llvm::StringRef code) const {
  std::error_code error;
  std::filesystem::create_directories(path_.parent_path(), error);
  // LLVM's own temporary files would install signal handlers in the user's process.
  std::string draft = path_.native() + ".XXXXXX";
  const int descriptor = mkstemp(draft.data());
  if (descriptor < 0) return;

  llvm::raw_fd_ostream file(descriptor, /*shouldClose=*/true);
  file << checksum(code) << '\n' << code;
  file.close();
  error = file.error();
  file.clear_error();
  // Renaming is atomic, so a reader sees the whole entry or none.
  if (!error) std::filesystem::rename(draft, path_, error);
  if (error) std::filesystem::remove(draft, error);
}

// It covers the key too, so that a sound entry under another's name is a miss.
std::string CacheEntry::checksum(llvm::StringRef code) const {
  return sha256({path_.filename().native(), code});
}

}  // namespace abele::passes::cpu
