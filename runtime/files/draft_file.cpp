#include "runtime/files/draft_file.h"

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/fail.h"

namespace abele::runtime {

DraftFile::DraftFile(std::filesystem::path path, const std::filesystem::path& model)
    : path_(std::move(path)) {
  std::error_code error;
  target_ = std::filesystem::weakly_canonical(std::filesystem::absolute(path_, error), error);
  if (error) fail<RuntimeError>("cannot write ", path_.string(), ": ", error.message());
  struct stat old{};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  if (!target_.has_filename() || (replaces && !S_ISREG(old.st_mode))) {
    fail<RuntimeError>("cannot write ", path_.string(), ": it is not a file");
  }

  const bool inherits = replaces || stat(model.c_str(), &old) == 0;
  // Not mkstemp, whose files ignore the umask.
  std::random_device random;
  const std::filesystem::path draft =
      target_.parent_path() / join(".abele-", std::hex, random(), random(), ".draft");
  descriptor_ = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                     inherits ? old.st_mode & ACCESSPERMS : DEFFILEMODE);
  require(descriptor_ >= 0);
  draft_ = draft;
}

DraftFile::~DraftFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!draft_.empty()) unlink(draft_.c_str());
}

void DraftFile::require(bool succeeded) const {
  if (succeeded) return;
  const std::string reason = std::generic_category().message(errno);
  fail<RuntimeError>("cannot write ", path_.string(), ": ", reason);
}

void DraftFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    require(written >= 0 || errno == EINTR);
    if (written > 0) bytes = bytes.subspan(written);
  }
}

void DraftFile::finish() {
  require(fsync(descriptor_) == 0);
  require(close(std::exchange(descriptor_, -1)) == 0);
}

void DraftFile::publish() {
  require(std::rename(draft_.c_str(), target_.c_str()) == 0);
  draft_.clear();
  // This keeps the new name through a power cut, where the file system can promise that.
  const int folder = open(target_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

}  // namespace abele::runtime
