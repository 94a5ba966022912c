#include "runtime/job/error_tail.h"

#include <array>
#include <cstdio>
#include <string_view>

#include <fcntl.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"

namespace abele::job {
namespace {

/// The platform shows the first 1024 characters of a failure.
constexpr std::size_t kKeptBytes = 800;
constexpr std::size_t kLongestLine = 400;

}  // namespace

ErrorTail::ErrorTail() {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  outlet_ = Descriptor(ends[0]);
  inlet_ = Descriptor(ends[1]);
  fcntl(outlet_.get(), F_SETFL, O_NONBLOCK);
}

void ErrorTail::pass_on() {
  // As much as a pipe holds.
  std::array<char, 1 << 16> text{};
  const ssize_t size = outlet_ ? read(outlet_.get(), text.data(), text.size()) : 0;
  if (size == 0) outlet_ = Descriptor();
  if (size <= 0) return;
  std::fwrite(text.data(), 1, size, stderr);
  for (const char letter : std::string_view(text.data(), size)) {
    const bool ends_line = letter == '\n' || letter == '\r';
    if (ends_line ? lines_.back().empty() : lines_.back().size() == kLongestLine) continue;
    ends_line ? lines_.emplace_back() : lines_.back() += letter;
    for (++bytes_; bytes_ > kKeptBytes; lines_.pop_front()) bytes_ -= lines_.front().size() + 1;
  }
}

std::string ErrorTail::text() const {
  std::string text = absl::StrJoin(lines_, "\n");
  absl::StripTrailingAsciiWhitespace(&text);
  return text;
}

}  // namespace abele::job
