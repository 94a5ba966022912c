#include <algorithm>
#include <map>
#include <utility>

#include "runtime/executor.h"
#include "runtime/session/engine.h"

namespace abele::detail {
namespace {

class CompiledRunner final : public Runner {
 public:
  CompiledRunner(runtime::CodeLoader& code, const runtime::VariableStore& variables)
      : executor_(code, variables) {}

  void run(std::size_t program, runtime::Transfers& transfers, const runtime::Replica& replica,
           runtime::Recorder* recorder) override {
    executor_.run(program, transfers, replica, recorder);
  }

  std::int64_t bytes() const override { return executor_.bytes(); }

 private:
  runtime::Executor executor_;
};

class CompiledEngine final : public Engine {
 public:
  explicit CompiledEngine(Compiled compiled) : compiled_(std::move(compiled)) {}

  const runtime::Signature& signature() const override { return compiled_.executable.signature; }
  const Compiled* compiled() const override { return &compiled_; }

  std::unique_ptr<Runner> create_runner(const runtime::VariableStore& variables) override {
    const runtime::Device& device = variables.device();
    return std::make_unique<CompiledRunner>(
        code_.try_emplace(&device, device, compiled_.executable).first->second, variables);
  }

  SessionStats stats() const override {
    SessionStats stats{.kernels = compiled_.executable.kernel_commands,
                       .compiled_kernels = compiled_.new_kernels};
    for (const auto& [device, code] : code_) {
      stats.code_loads = std::max(stats.code_loads, code.loads());
      stats.peak_code_bytes = std::max(stats.peak_code_bytes, code.peak_bytes());
    }
    return stats;
  }

 private:
  Compiled compiled_;
  /// The runners own the code, so detaching unloads it.
  std::map<const runtime::Device*, runtime::CodeLoader> code_;
};

}  // namespace

std::unique_ptr<Engine> create_compiled_engine(Compiled compiled) {
  return std::make_unique<CompiledEngine>(std::move(compiled));
}

}  // namespace abele::detail
