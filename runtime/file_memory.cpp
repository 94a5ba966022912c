#include "runtime/file_memory.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "absl/cleanup/cleanup.h"
#include "runtime/fail.h"

namespace abele::runtime {

std::span<std::byte> map_temporary_file(std::int64_t bytes, const std::string& folder) {
  const auto problem = [&](int error) {
    return join("cannot keep ", bytes, " bytes in a file in '", folder,
                "': ", std::generic_category().message(error));
  };
  if (folder.empty() || folder.find('\0') != std::string::npos) fail<RuntimeError>(problem(ENOENT));
  std::string path = folder + "/abele-remote-XXXXXX";
  const int file = mkostemp(path.data(), O_CLOEXEC);
  if (file < 0) fail<RuntimeError>(problem(errno));
  const absl::Cleanup close_file = [file] { close(file); };
  unlink(path.c_str());

  // Blocks are claimed now, since a write to a hole on a full disk would be a SIGBUS.
  const auto size = static_cast<std::size_t>(std::max<std::int64_t>(bytes, 1));
  int error = EINTR;
  while (error == EINTR) error = posix_fallocate(file, 0, static_cast<off_t>(size));
  if (error != 0) fail<MemoryError>(problem(error));

  void* mapping = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapping == MAP_FAILED) fail<MemoryError>(problem(errno));
  return {static_cast<std::byte*>(mapping), size};
}

}  // namespace abele::runtime
