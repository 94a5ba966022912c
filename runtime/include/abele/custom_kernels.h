#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "abele/export.h"
#include "abele/kernel.h"

// The kernels that `custom_call` runs. A program finds them by name when it is attached to its
// device. They stay registered until the process ends. Any thread may call these functions.
namespace abele {

struct KernelOptions {
  /// Passed to each call.
  void* user_data = nullptr;
  /// Whether it may take the place of another kernel. Programs that are attached keep the old one.
  bool replace = false;
  /// That of the header with which the kernel was built.
  std::int64_t abi_version = ABELE_KERNEL_ABI_VERSION;
};

/// `device` is "cpu", which serves "reference" too, or "cuda". Throws ValueError if the name is
/// another kernel's on that device, or if the ABI version is newer than the runtime's.
ABELE_API void register_kernel(std::string_view name, std::string_view device, AbeleKernel kernel,
                               const KernelOptions& options = {});

/// Opens a shared library, which runs its code, and registers what it lists with
/// `ABELE_EXPORT_KERNELS`: all, or if it throws, none. Loading it again changes nothing.
ABELE_API void load_kernels(const std::filesystem::path& library);

}  // namespace abele
