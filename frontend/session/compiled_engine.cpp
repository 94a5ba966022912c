#include "frontend/session/engine.h"
#include "frontend/snapshot.h"
#include "passes/compile.h"
#include "runtime/executor.h"
#include "runtime/status.h"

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
  CompiledEngine(const passes::Compilation& compilation, const runtime::Device& device)
      : executable_(runtime::parse_executable(compilation.executable)),
        code_(device, executable_),
        compiled_kernels_(compilation.compiled_kernels) {}

  const runtime::Signature& signature() const override { return executable_.signature; }
  const runtime::Executable* executable() const override { return &executable_; }

  std::unique_ptr<Runner> create_runner(const runtime::VariableStore& variables) override {
    return std::make_unique<CompiledRunner>(code_, variables);
  }

  SessionStats stats() const override {
    return {.kernels = executable_.kernel_commands,
            .compiled_kernels = compiled_kernels_,
            .code_loads = code_.loads(),
            .peak_code_bytes = code_.peak_bytes()};
  }

 private:
  runtime::Executable executable_;
  /// The runners own the code, so detaching unloads it.
  runtime::CodeLoader code_;
  std::int64_t compiled_kernels_;
};

}  // namespace

std::unique_ptr<Engine> create_compiled_engine(const Snapshot& snapshot, const Settings& settings,
                                               const runtime::Device& device) {
  const passes::CompileOptions options{
      .target = settings.target,
      .num_host_transfers = snapshot.num_host_transfers,
      .replicas = snapshot.replication.total,
      .threads = settings.threads,
      .cache_dir = settings.cache_dir,
      .cache_bytes = settings.cache_bytes.value_or(passes::kDefaultCacheBytes),
      .dump_dir = settings.dump_dir,
  };
  return std::make_unique<CompiledEngine>(unwrap(passes::compile(snapshot.module, options)),
                                          device);
}

}  // namespace abele::detail
