#include "frontend/session/settings.h"

#include <cstdlib>
#include <string_view>

#include "absl/strings/numbers.h"
#include "runtime/cpu/cores.h"
#include "runtime/cpu/device.h"
#include "runtime/fail.h"

namespace abele::detail {
namespace {

/// An empty variable counts as unset.
std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

DeviceKind device_called(std::string_view name, std::string_view origin) {
  if (name == "cpu") return DeviceKind::cpu;
  if (name == "reference") return DeviceKind::reference;
  if (name == "cuda" || name.starts_with("cuda:")) {
    fail<RuntimeError>("Session: ", origin, " is '", name,
                       "', but this build of Abele has no GPU support; use 'cpu'");
  }
  fail<ValueError>("Session: ", origin, " must be 'cpu' or 'reference', but is '", name, "'");
}

DeviceKind choose_device(const std::string& name) {
  if (name != "ipu_model" && name != "ipu_hw") return device_called(name, "device");
  return device_called(environment("ABELE_DEVICE").value_or("cpu"), "ABELE_DEVICE");
}

int parse_threads(const std::string& text, std::string_view origin) {
  int threads = 0;
  if (!absl::SimpleAtoi(text, &threads) || threads < 1 || threads > runtime::cpu::kMaxThreads) {
    fail<ValueError>("Session: ", origin, " must be a whole number from 1 to ",
                     runtime::cpu::kMaxThreads, ", but is '", text, "'");
  }
  return threads;
}

int choose_threads(std::optional<int> threads) {
  if (threads) return parse_threads(std::to_string(*threads), "threads");
  const std::optional<std::string> text = environment("ABELE_NUM_THREADS");
  return text ? parse_threads(*text, "ABELE_NUM_THREADS") : runtime::cpu::available_cores();
}

}  // namespace

Settings resolve_settings(const SessionOptions& options) {
  Settings settings{
      .device = choose_device(options.device),
      .threads = choose_threads(options.threads),
      .target = options.target.value_or("host"),
      .cache_dir = options.cache_dir,
      .dump_dir = environment("ABELE_DUMP_DIR"),
      .download_on_exit = options.weights_to_host_on_exit,
  };
  if (!settings.cache_dir) settings.cache_dir = environment("ABELE_CACHE_DIR");
  return settings;
}

}  // namespace abele::detail
