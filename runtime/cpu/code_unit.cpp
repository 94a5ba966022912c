#include "runtime/cpu/code_unit.h"

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <string>
#include <system_error>

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "absl/cleanup/cleanup.h"
#include "runtime/environment.h"
#include "runtime/fail.h"

namespace abele::runtime::cpu {
namespace {

[[noreturn]] void fail_in(std::string_view step) {
  fail<RuntimeError>("cannot load compiled code: ", step, ": ",
                     std::generic_category().message(errno));
}

void write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      fail_in("write");
    }
  }
}

/// A memory file, unless ABELE_PERF_DIR asks for one that outlasts the process. perf reads symbols
/// from a mapping's file when it reports, and heeds /tmp/perf-PID.map only for anonymous memory.
int create_file_for(std::string_view code) {
  const std::optional<std::string> folder = environment("ABELE_PERF_DIR");
  if (!folder) {
    const int file = memfd_create("abele-kernels", MFD_CLOEXEC);
    if (file < 0) fail_in("memfd_create");
    return file;
  }
  std::error_code ignored;  // Opening the file fails too, and is reported.
  std::filesystem::create_directories(*folder, ignored);
  // Named by its content and never truncated, so loading again rewrites the bytes that it has.
  const std::string path =
      join(*folder, "/abele-kernels-", std::hex, std::hash<std::string_view>()(code), ".so");
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file < 0) fail_in("ABELE_PERF_DIR: " + path);
  return file;
}

// dlopen knows a loaded object by its path, and would answer a reused descriptor with the earlier
// unit's code. So each load spells the path differently, with a serial number in "./" and "/".
std::string unique_path(int file) {
  static std::atomic<std::uint64_t> loads = 0;
  std::string path = "/proc/self/fd/";
  for (std::uint64_t serial = ++loads; serial != 0; serial /= 2) {
    path += serial % 2 != 0 ? "./" : "/";
  }
  return path + std::to_string(file);
}

class SharedObject final : public CodeUnit {
 public:
  explicit SharedObject(std::string_view code) {
    const int file = create_file_for(code);
    const absl::Cleanup close_file = [file] { close(file); };
    write_all(file, code);
    handle_.reset(dlopen(unique_path(file).c_str(), RTLD_NOW | RTLD_LOCAL));
    if (!handle_) fail<RuntimeError>("cannot load compiled code: ", dlerror());
  }

  void* find_kernel(const std::string& symbol) const override {
    void* kernel = dlsym(handle_.get(), symbol.c_str());
    if (kernel == nullptr) fail<ValueError>("the executable's code lacks kernel '", symbol, "'");
    return kernel;
  }

 private:
  std::unique_ptr<void, int (*)(void*)> handle_{nullptr, dlclose};
};

}  // namespace

std::unique_ptr<CodeUnit> load_shared_object(std::string_view code) {
  return std::make_unique<SharedObject>(code);
}

}  // namespace abele::runtime::cpu
