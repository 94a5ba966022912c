#include "passes/cpu/linker.h"

#include <array>
#include <deque>
#include <future>
#include <mutex>
#include <system_error>
#include <utility>
#include <vector>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lld/Common/Driver.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

LLD_HAS_DRIVER(elf)

namespace abele::passes::cpu {
namespace {

std::shared_mutex& linker_mutex() {
  static std::shared_mutex mutex;
  return mutex;
}

absl::Status transfer_error(std::error_code error) {
  return absl::UnavailableError("cannot exchange data with the linker: " + error.message());
}

/// lld takes files only by path.
std::string path_of(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

absl::Status run_lld(llvm::ArrayRef<std::string> inputs, const std::string& output) {
  // With one thread, lld leaves no pool behind for a forked child to wait on.
  std::vector<const char*> arguments = {"ld.lld",      "--shared", "--no-undefined", "--strip-all",
                                        "--threads=1", "-o",       output.c_str()};
  for (const std::string& input : inputs) arguments.push_back(input.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);

  const std::scoped_lock lock(linker_mutex());
  static bool usable = true;
  if (!usable) return absl::InternalError("the linker cannot run again after a fatal error");
  const lld::Result result = lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}});
  usable = result.canRunAgain;
  if (result.retCode != 0) return absl::InternalError("cannot link kernels:\n" + messages);
  return absl::OkStatus();
}

absl::StatusOr<std::string> read_and_close(int descriptor) {
  llvm::SmallString<0> bytes;
  llvm::Error error = llvm::sys::fs::readNativeFileToEOF(descriptor, bytes);
  close(descriptor);
  if (error) return transfer_error(llvm::errorToErrorCode(std::move(error)));
  return std::string(bytes);
}

/// Takes the output through a pipe. lld replaces a regular file by way of a temporary one beside
/// it, which a memory file does not allow, and for which it would install signal handlers.
absl::StatusOr<std::string> link_files(llvm::ArrayRef<std::string> inputs) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return transfer_error(llvm::errnoAsErrorCode());
  auto output = std::async(std::launch::async, read_and_close, ends[0]);
  absl::Status status = run_lld(inputs, path_of(ends[1]));
  close(ends[1]);
  if (!status.ok()) return status;
  return output.get();
}

}  // namespace

absl::StatusOr<std::string> link_shared_object(llvm::ArrayRef<std::string> objects) {
  // Each memory file lives as long as its stream is open.
  std::deque<llvm::raw_fd_ostream> files;
  std::vector<std::string> paths;
  for (const std::string& object : objects) {
    const int descriptor = memfd_create("abele-object", MFD_CLOEXEC);
    if (descriptor < 0) return transfer_error(llvm::errnoAsErrorCode());
    llvm::raw_fd_ostream& file =
        files.emplace_back(descriptor, /*shouldClose=*/true, /*unbuffered=*/true);
    file << object;
    if (const std::error_code error = file.error()) {
      file.clear_error();
      return transfer_error(error);
    }
    paths.push_back(path_of(descriptor));
  }
  return link_files(paths);
}

std::shared_lock<std::shared_mutex> hold_off_linker() { return std::shared_lock(linker_mutex()); }

}  // namespace abele::passes::cpu
