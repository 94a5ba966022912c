#include "runtime/custom/registry.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <utility>

#include <dlfcn.h>

#include "abele/custom_kernels.h"
#include "absl/cleanup/cleanup.h"
#include "runtime/fail.h"

namespace abele {
namespace {

using runtime::CustomKernel;

constexpr std::array<std::string_view, 2> kDevices{"cpu", "cuda"};

/// By name and device.
using Kernels = std::map<std::pair<std::string, std::string>, CustomKernel>;

struct Registry {
  std::mutex mutex;
  Kernels kernels;
};

// Never destroyed, since another thread may attach a program while the process exits.
Registry& registry() {
  static Registry& only = *new Registry;
  return only;
}

void require_version(std::string_view subject, std::int64_t version) {
  if (version >= 1 && version <= ABELE_KERNEL_ABI_VERSION) return;
  fail<ValueError>(subject, " was built for version ", version,
                   " of the kernel ABI, but this runtime knows versions up to ",
                   ABELE_KERNEL_ABI_VERSION);
}

void add(Kernels& kernels, std::string_view caller, std::string_view name, std::string_view device,
         CustomKernel kernel, bool replace) {
  if (name.empty()) fail<ValueError>(caller, ": a kernel has no name");
  if (std::ranges::count(kDevices, device) == 0) {
    fail<ValueError>(caller, ": the device of '", name, "' must be 'cpu' or 'cuda', got '", device,
                     "'");
  }
  if (kernel.function == nullptr) fail<ValueError>(caller, ": the kernel '", name, "' is null");
  const auto entry = kernels.try_emplace({std::string(name), std::string(device)}, kernel).first;
  if (entry->second != kernel && !replace) {
    fail<ValueError>(caller, ": '", name, "' is the name of another kernel for '", device, "'");
  }
  entry->second = kernel;
}

std::string_view text_at(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

void register_kernel(std::string_view name, std::string_view device, AbeleKernel kernel,
                     const KernelOptions& options) {
  require_version(join("register_kernel: '", name, "'"), options.abi_version);
  const std::scoped_lock lock(registry().mutex);
  add(registry().kernels, "register_kernel", name, device, {kernel, options.user_data},
      options.replace);
}

void load_kernels(const std::filesystem::path& library) {
  // Given a bare file name, the loader would search the system's folders instead of this one.
  const std::filesystem::path path = library.has_parent_path() ? library : "." / library;
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail<RuntimeError>("load_kernels: ", dlerror());
  absl::Cleanup unload = [&] { dlclose(handle); };

  const std::string subject = join("load_kernels: '", library.string(), "'");
  const auto list =
      reinterpret_cast<decltype(&abele_kernel_table)>(dlsym(handle, "abele_kernel_table"));
  const AbeleKernelTable* table = list != nullptr ? list() : nullptr;
  if (table == nullptr) fail<ValueError>(subject, " lists no kernels; use ABELE_EXPORT_KERNELS");
  require_version(subject, table->abi_version);

  const std::scoped_lock lock(registry().mutex);
  Kernels grown = registry().kernels;
  for (const auto& [name, device, kernel] : std::span(table->entries, table->entry_count)) {
    add(grown, subject, text_at(name), text_at(device), {kernel}, /*replace=*/false);
  }
  registry().kernels = std::move(grown);
  std::move(unload).Cancel();
}

CustomKernel runtime::find_custom_kernel(std::string_view name, std::string_view device,
                                         std::string_view location) {
  const std::scoped_lock lock(registry().mutex);
  const Kernels& kernels = registry().kernels;
  const auto found = kernels.find({std::string(name), std::string(device)});
  if (found != kernels.end()) return found->second;
  fail<RuntimeError>("custom_call: no kernel '", name, "' is registered for '", device,
                     "'; use load_kernels or register_kernel first, or abele-run's --kernels",
                     At{location});
}

}  // namespace abele
