#include "passes/cpu/object_code.h"

#include <cerrno>
#include <fstream>
#include <memory>
#include <mutex>
#include <system_error>
#include <vector>

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace abele::passes::cpu {
namespace {

absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> create_machine(const Target& target) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
  });

  const llvm::Triple triple(llvm::StringRef(target.architecture), "unknown", "linux", "gnu");
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr) return absl::FailedPreconditionError(error);

  // Naming the level as the CPU would allow a few instructions that the runtime does not check for.
  const llvm::StringRef baseline = triple.isX86() ? "x86-64" : "generic";
  std::vector<std::string> features;
  features.reserve(target.features.size());
  for (std::string_view feature : target.features) features.push_back("+" + std::string(feature));

  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, baseline, llvm::join(features, ","), options, llvm::Reloc::PIC_));
}

void adapt_to_machine(llvm::Module& module, const llvm::TargetMachine& machine,
                      const Target& target) {
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  const std::string vector_bits = std::to_string(8 * target.vector_bytes);
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.setDoesNotThrow();
    function.addFnAttr("no-builtins");
    function.addFnAttr("tune-cpu", target.tuning);
    // The tuning of most AVX-512 CPUs would otherwise prefer 256 bits.
    function.addFnAttr("prefer-vector-width", vector_bits);
  }
}

absl::StatusOr<std::string> run_code_generator(llvm::Module& module, llvm::TargetMachine& machine,
                                               llvm::CodeGenFileType type) {
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  llvm::legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, type)) {
    return absl::InternalError("LLVM cannot emit code for " + machine.getTargetTriple().str());
  }
  passes.run(module);
  return std::string(code);
}

absl::Status write_dump(const std::filesystem::path& path, const std::string& text) {
  std::ofstream file(path);
  file << text << std::flush;
  if (file) return absl::OkStatus();
  return absl::FailedPreconditionError("cannot write " + path.string() + ": " +
                                       std::generic_category().message(errno));
}

absl::Status dump(const llvm::Module& module, llvm::TargetMachine& machine,
                  const std::filesystem::path& folder) {
  // If this fails then so does the first write, which gives the reason.
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);

  std::string text;
  llvm::raw_string_ostream(text) << module;
  if (absl::Status status = write_dump(folder / "kernels.ll", text); !status.ok()) return status;

  // The code generator rewrites the IR that it is given.
  const absl::StatusOr<std::string> assembly =
      run_code_generator(*llvm::CloneModule(module), machine, llvm::CodeGenFileType::AssemblyFile);
  return assembly.ok() ? write_dump(folder / "kernels.s", *assembly) : assembly.status();
}

}  // namespace

absl::StatusOr<std::string> generate_object(LlvmUnit unit, const Target& target,
                                            const std::optional<std::filesystem::path>& dump_dir) {
  const absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> machine = create_machine(target);
  if (!machine.ok()) return machine.status();
  adapt_to_machine(*unit.module, **machine, target);
  if (dump_dir) {
    if (absl::Status status = dump(*unit.module, **machine, *dump_dir); !status.ok()) return status;
  }
  return run_code_generator(*unit.module, **machine, llvm::CodeGenFileType::ObjectFile);
}

}  // namespace abele::passes::cpu
