#include "runtime/session/settings.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "absl/strings/numbers.h"
#include "runtime/cpu/cores.h"
#include "runtime/cpu/device.h"
#include "runtime/environment.h"
#include "runtime/fail.h"
#include "runtime/parse_number.h"
#include "runtime/replicas/job.h"
#include "runtime/replicas/world.h"

namespace abele::detail {
namespace {

using DeviceChoice = std::pair<DeviceKind, std::optional<int>>;

DeviceChoice device_called(std::string_view name, std::string_view origin) {
  if (name == "cpu") return {DeviceKind::cpu, {}};
  if (name == "cuda") return {DeviceKind::cuda, {}};
  if (name == "reference") return {DeviceKind::reference, {}};
  if (constexpr std::string_view kPrefix = "cuda:"; name.starts_with(kPrefix)) {
    const std::optional gpu = runtime::parse_number<int>(name.substr(kPrefix.size()));
    if (gpu >= 0) return {DeviceKind::cuda, gpu};
  }
  fail<ValueError>("Session: ", origin, " must be 'cpu', 'cuda', 'cuda:N' or 'reference', but is '",
                   name, "'");
}

DeviceChoice choose_device(const std::string& name) {
  if (name != "ipu_model" && name != "ipu_hw") return device_called(name, "device");
  return device_called(runtime::environment("ABELE_DEVICE").value_or("cpu"), "ABELE_DEVICE");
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
  const std::optional<std::string> text = runtime::environment("ABELE_NUM_THREADS");
  return text ? parse_threads(*text, "ABELE_NUM_THREADS") : own_cores();
}

std::chrono::duration<double> choose_timeout(std::optional<double> seconds) {
  const auto checked = [](double value, std::string_view origin, const std::string& text) {
    if (value > 0) return std::chrono::duration<double>(value);
    fail<ValueError>("Session: ", origin, " must be a positive number of seconds, but is '", text,
                     "'");
  };
  if (seconds) return checked(*seconds, "collective_timeout", join(*seconds));
  const std::optional<std::string> text = runtime::environment("ABELE_COLLECTIVE_TIMEOUT");
  if (!text) return runtime::World().timeout;
  double value = 0;
  return checked(absl::SimpleAtod(*text, &value) ? value : 0, "ABELE_COLLECTIVE_TIMEOUT", *text);
}

}  // namespace

Settings resolve_settings(const SessionOptions& options, DeviceKind default_device) {
  const auto [device, gpu] =
      options.device ? choose_device(*options.device) : DeviceChoice(default_device, {});
  return {.device = device,
          .gpu = gpu,
          .threads = choose_threads(options.threads),
          .collective_timeout = choose_timeout(options.collective_timeout),
          .download_on_exit = options.weights_to_host_on_exit};
}

int own_cores() {
  return std::max(1, runtime::cpu::available_cores() / runtime::processes_on_this_host());
}

}  // namespace abele::detail
