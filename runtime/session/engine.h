#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "abele/export.h"
#include "abele/session_base.h"
#include "runtime/device.h"
#include "runtime/executable.h"
#include "runtime/profiler.h"
#include "runtime/replicas/crew.h"
#include "runtime/signature.h"
#include "runtime/transfers.h"
#include "runtime/variable_store.h"

namespace abele::detail {

/// What the compiler made of an Ir, now or before it was exported.
struct Compiled {
  /// The bytes that `executable` was decoded from.
  std::string serialised;
  runtime::Executable executable;
  /// Distinct kernels that had to be turned into machine code for it.
  std::int64_t new_kernels = 0;
};

/// Runs programs for one replica, one at a time, with working memory of its own.
class Runner {
 public:
  virtual ~Runner() = default;

  /// `recorder` is null unless a profile is being taken.
  virtual void run(std::size_t program, runtime::Transfers& transfers,
                   const runtime::Replica& replica, runtime::Recorder* recorder) = 0;
  /// The device memory that it holds between runs.
  virtual std::int64_t bytes() const = 0;
};

/// One way of executing programs.
class Engine {
 public:
  virtual ~Engine() = default;

  /// Its variables and streams go by their symbols.
  virtual const runtime::Signature& signature() const = 0;
  /// Null if it interprets.
  virtual const Compiled* compiled() const = 0;
  /// The engine and `variables` must outlive the runner.
  virtual std::unique_ptr<Runner> create_runner(const runtime::VariableStore& variables) = 0;
  /// Fills in the figures on kernels and code.
  virtual SessionStats stats() const = 0;
};

/// The devices of its runners must outlive it.
ABELE_API std::unique_ptr<Engine> create_compiled_engine(Compiled compiled);

}  // namespace abele::detail
