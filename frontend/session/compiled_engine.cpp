#include <iterator>
#include <utility>

#include "frontend/session/engine.h"
#include "frontend/snapshot.h"
#include "passes/compile.h"
#include "runtime/executor.h"
#include "runtime/status.h"

namespace abele::detail {
namespace {

class CompiledRunner final : public Runner {
 public:
  CompiledRunner(std::shared_ptr<const runtime::LoadedCode> code,
                 const runtime::VariableStore& variables)
      : executor_(std::move(code), variables) {}

  void run(std::size_t program, runtime::Transfers& transfers, runtime::StopCheck& stop) override {
    executor_.run(program, transfers, stop);
  }

  std::int64_t bytes() const override { return executor_.bytes(); }

 private:
  runtime::Executor executor_;
};

class CompiledEngine final : public Engine {
 public:
  CompiledEngine(const passes::Compilation& compilation, const runtime::Device& device)
      : device_(device),
        executable_(runtime::parse_executable(compilation.executable)),
        stats_{.kernels = executable_.kernel_commands,
               .compiled_kernels = compilation.compiled_kernels} {
    for (const std::string& unit : executable_.code_units) {
      stats_.peak_code_bytes += std::ssize(unit);
    }
  }

  const runtime::Signature& signature() const override { return executable_.signature; }

  std::unique_ptr<Runner> create_runner(const runtime::VariableStore& variables) override {
    std::shared_ptr<const runtime::LoadedCode> code = code_.lock();
    if (!code) {
      code_ = code = std::make_shared<runtime::LoadedCode>(device_, executable_);
      stats_.code_loads += std::ssize(executable_.code_units);
    }
    return std::make_unique<CompiledRunner>(std::move(code), variables);
  }

  SessionStats stats() const override { return stats_; }

 private:
  const runtime::Device& device_;
  runtime::Executable executable_;
  SessionStats stats_;
  /// The runners own the code, so detaching unloads it.
  std::weak_ptr<const runtime::LoadedCode> code_;
};

}  // namespace

std::unique_ptr<Engine> create_compiled_engine(const Snapshot& snapshot, const Settings& settings,
                                               const runtime::Device& device) {
  const passes::CompileOptions options{
      .target = settings.target,
      .num_host_transfers = snapshot.num_host_transfers,
      .threads = settings.threads,
      .cache_dir = settings.cache_dir,
      .dump_dir = settings.dump_dir,
  };
  return std::make_unique<CompiledEngine>(unwrap(passes::compile(snapshot.module, options)),
                                          device);
}

}  // namespace abele::detail
