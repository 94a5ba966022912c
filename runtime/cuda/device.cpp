#include <algorithm>
#include <cstring>
#include <mutex>
#include <optional>

#include "runtime/cuda/module.h"
#include "runtime/cuda/plugin.h"
#include "runtime/cuda/queue.h"
#include "runtime/fail.h"
#include "runtime/parse_number.h"

namespace abele::runtime::cuda {
namespace {

// The compute capabilities of the compiler's targets.
constexpr int kAmpere = 80;
constexpr int kHopper = 90;

class Gpu final : public Device {
 public:
  explicit Gpu(const Context& context) : context_(context) {
    if (context.capability() < kAmpere) {
      fail<RuntimeError>(context.name(), " is too old: it is sm_", context.capability(),
                         ", and Abele needs sm_", kAmpere, " or later");
    }
  }

  std::string_view kind() const override { return "cuda"; }

  Memory allocate(std::int64_t bytes) const override {
    Memory memory = context_.allocate(bytes);
    context_.fill(memory.get(), 0, bytes);
    return memory;
  }

  Memory allocate_remote(std::int64_t bytes) const override {
    Memory memory = context_.allocate_pinned(bytes);
    std::memset(memory.get(), 0, bytes);
    return memory;
  }

  void copy(const void* source, void* destination, std::int64_t bytes) const override {
    context_.copy(source, destination, bytes);
  }

  std::string best_target() const override {
    return join("sm_", context_.capability() >= kHopper ? kHopper : kAmpere);
  }

  void require_support(const Target& target) const override {
    constexpr std::string_view kPrefix = "sm_";
    const bool is_for_gpu = target.architecture == "nvptx64" && target.name.starts_with(kPrefix);
    const std::optional needed =
        is_for_gpu ? parse_number<int>(std::string_view(target.name).substr(kPrefix.size()))
                   : std::nullopt;
    if (!needed || *needed > context_.capability()) {
      fail<RuntimeError>("the program was compiled for ", target.name, ", but ", context_.name(),
                         " is sm_", context_.capability(), "; compile it for ", best_target());
    }
  }

  std::unique_ptr<CodeUnit> load(std::string_view code) const override {
    return std::make_unique<Module>(context_, code);
  }

  std::unique_ptr<Queue> create_queue(const Executable& executable) const override {
    const Signature& signature = executable.signature;
    const bool needs_kernels =
        signature.replication.total > 1 ||
        std::ranges::any_of(signature.variables, &Signature::Variable::remote);
    const std::scoped_lock lock(mutex_);
    if (needs_kernels && !kernels_) kernels_.emplace(context_);
    return create_gpu_queue(context_, executable, kernels_ ? &*kernels_ : nullptr);
  }

 private:
  const Context& context_;
  mutable std::mutex mutex_;
  mutable std::optional<RuntimeKernels> kernels_;
};

}  // namespace

int abele_count_gpus() {
  int count = 0;
  driver().cuDeviceGetCount(&count);
  if (count == 0) fail<RuntimeError>("the NVIDIA driver finds no GPU");
  return count;
}

void abele_open_gpu(int ordinal, std::shared_ptr<const Device>& device) {
  device = std::make_shared<Gpu>(Context::of(ordinal));
}

}  // namespace abele::runtime::cuda
