// abele-run: inspects, runs, times and profiles an exported program. See docs/exporting.md.

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string>
#include <string_view>

#include "abele/custom_kernels.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "runtime/fail.h"
#include "runtime/run/commands.h"
#include "runtime/run/flags.h"

namespace abele::runner {
namespace {

/// Escapes control characters, since a name in a file must not steer a terminal.
std::string printable(std::string_view text) {
  std::string shown;
  for (const char letter : text) {
    if (letter == '\n' || !absl::ascii_iscntrl(letter)) {
      shown += letter;
    } else {
      shown += absl::CHexEscape({&letter, 1});
    }
  }
  return shown;
}

/// In one piece, so that the text of several processes does not mingle.
bool write(const std::string& text, std::FILE* stream) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
         std::fflush(stream) == 0;
}

void perform(const Flags& flags) {
  for (const std::string& library : flags.kernel_libraries) load_kernels(library);
  const std::string report = flags.command == Command::inspect ? inspect(flags) : execute(flags);
  if (!write(printable(report), stdout)) fail<RuntimeError>("cannot write to the standard output");
}

}  // namespace
}  // namespace abele::runner

int main(int argc, char** argv) {
  using namespace abele::runner;
  try {
    perform(parse_flags(argc, argv));
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    write("abele-run: " + printable(error.what()) + "\n", stderr);
    return EXIT_FAILURE;
  }
}
