#include "passes/cpu/linker.h"

#include <cerrno>
#include <deque>
#include <mutex>
#include <system_error>
#include <vector>

#include <sys/mman.h>

#include "lld/Common/Driver.h"
#include "llvm/Support/raw_ostream.h"

LLD_HAS_DRIVER(elf)

namespace abele::passes::cpu {
namespace {

std::shared_mutex& linker_mutex() {
  static std::shared_mutex mutex;
  return mutex;
}

absl::Status memory_file_error(std::error_code error) {
  return absl::UnavailableError("cannot make a memory file for the linker: " + error.message());
}

absl::StatusOr<std::string> run_lld(llvm::ArrayRef<std::string> inputs) {
  // With one thread, lld leaves no pool behind for a forked child to wait on.
  std::vector<const char*> arguments = {
      "ld.lld", "--shared", "--no-undefined", "--strip-all", "--threads=1", "-o", "-"};
  for (const std::string& input : inputs) arguments.push_back(input.c_str());

  std::string output;
  std::string errors;
  llvm::raw_string_ostream output_stream(output);
  llvm::raw_string_ostream error_stream(errors);

  const std::scoped_lock lock(linker_mutex());
  static bool usable = true;
  if (!usable) return absl::InternalError("the linker cannot run again after a fatal error");
  const lld::Result result =
      lld::lldMain(arguments, output_stream, error_stream, {{lld::Gnu, &lld::elf::link}});
  usable = result.canRunAgain;
  if (result.retCode != 0) return absl::InternalError("cannot link kernels:\n" + errors);
  return output;
}

}  // namespace

absl::StatusOr<std::string> link_shared_object(llvm::ArrayRef<std::string> objects) {
  // lld takes its inputs only by path. Each lives as long as its stream is open.
  std::deque<llvm::raw_fd_ostream> files;
  std::vector<std::string> paths;
  for (const std::string& object : objects) {
    const int descriptor = memfd_create("abele-object", MFD_CLOEXEC);
    if (descriptor < 0) return memory_file_error({errno, std::generic_category()});
    llvm::raw_fd_ostream& file =
        files.emplace_back(descriptor, /*shouldClose=*/true, /*unbuffered=*/true);
    file << object;
    if (const std::error_code error = file.error()) {
      file.clear_error();
      return memory_file_error(error);
    }
    paths.push_back("/proc/self/fd/" + std::to_string(descriptor));
  }
  return run_lld(paths);
}

std::shared_lock<std::shared_mutex> hold_off_linker() { return std::shared_lock(linker_mutex()); }

}  // namespace abele::passes::cpu
