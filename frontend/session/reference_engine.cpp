#include <array>
#include <exception>
#include <map>

#include "frontend/session/engines.h"
#include "frontend/snapshot.h"
#include "frontend/types.h"
#include "ir/interpreter.h"
#include "ir/purpose.h"
#include "llvm/ADT/StringMap.h"
#include "runtime/custom/caller.h"
#include "runtime/print.h"
#include "runtime/status.h"

namespace abele::detail {
namespace {

std::vector<runtime::TensorType> types_of(mlir::ValueRange values) {
  std::vector<runtime::TensorType> types;
  for (const mlir::Value value : values) {
    types.push_back({dtype_in(value.getType()), ir::shape_of(value).vec()});
  }
  return types;
}

// The dialect and the runtime list kinds and reductions in the same order.
runtime::Collective collective_of(ir::CollectiveOp op) {
  runtime::Collective collective{
      .kind = static_cast<runtime::Collective::Kind>(op.getKind()),
      .reduction = static_cast<runtime::Reduction>(op.getReduction().value_or(ir::Reduction::sum)),
      .grouping = std::make_shared<runtime::Grouping>(op.getGroups().vec()),
      .inputs = types_of(op.getInputs())};
  const auto routes = op.getRoutes().value_or(llvm::ArrayRef<std::int64_t>());
  for (std::size_t i = 0; i < routes.size(); i += 2) {
    collective.routes.push_back({routes[i], routes[i + 1]});
  }
  if (auto purpose = op->getAttrOfType<mlir::StringAttr>(ir::kPurposeAttr)) {
    collective.purpose = purpose.str();
  }
  return collective;
}

runtime::CustomOp::Attribute attribute_of(mlir::Attribute setting) {
  if (auto list = mlir::dyn_cast<mlir::DenseI64ArrayAttr>(setting)) return list.asArrayRef().vec();
  if (auto list = mlir::dyn_cast<mlir::DenseF64ArrayAttr>(setting)) return list.asArrayRef().vec();
  return mlir::cast<mlir::StringAttr>(setting).str();
}

runtime::CustomOp custom_op_of(ir::CustomCallOp op) {
  runtime::CustomOp custom{.kernel = op.getKernel().str(),
                           .location = ir::describe(op.getLoc()),
                           .inputs = types_of(op.getInputs()),
                           .outputs = types_of(op.getResults())};
  for (const mlir::NamedAttribute setting : op.getSettings()) {
    custom.attributes.emplace(setting.getName().str(), attribute_of(setting.getValue()));
  }
  return custom;
}

using CustomCallers = std::map<mlir::Operation*, runtime::CustomCaller>;

class ReferenceEngine final : public Engine {
 public:
  ReferenceEngine(const Ir& ir, const Snapshot& snapshot);

  const runtime::Signature& signature() const override { return signature_; }
  const Compiled* compiled() const override { return nullptr; }
  std::unique_ptr<Runner> create_runner(const runtime::VariableStore& variables) override;
  SessionStats stats() const override { return {}; }

 private:
  class Environment;
  class Interpreting;

  /// Owns the MLIR context, which the interpreter needs to its end.
  Ir ir_;
  ir::Interpreter interpreter_;
  runtime::Signature signature_;
  /// Where each symbol stands among the signature's variables or streams.
  llvm::StringMap<std::uint32_t> positions_;
  std::vector<std::pair<mlir::Operation*, runtime::CustomOp>> custom_ops_;
};

/// Lends the interpreter the same variables and transfers that compiled code would get.
class ReferenceEngine::Environment final : public ir::Environment {
 public:
  Environment(const ReferenceEngine& engine, const runtime::VariableStore& variables,
              runtime::Transfers& transfers, const runtime::Replica& replica,
              CustomCallers& callers)
      : engine_(engine),
        variables_(variables),
        transfers_(transfers),
        replica_(replica),
        callers_(callers) {}

  std::span<std::byte> variable(std::string_view name) override {
    return variables_[engine_.positions_.at(name)];
  }

  absl::StatusOr<std::span<std::byte>> next_element(std::string_view stream) override {
    std::span<std::byte> element;
    absl::Status status = intercept(
        [&] { element = transfers_.next(engine_.positions_.at(stream), replica_.position); });
    if (!status.ok()) return status;
    return element;
  }

  absl::Status all_gather(ir::CollectiveOp op, std::span<const std::byte> own,
                          std::span<std::byte> all) override {
    return intercept([&] {
      const runtime::Collective meant = collective_of(op);
      const runtime::Collective gather{.kind = runtime::Collective::Kind::all_gather,
                                       .grouping = meant.grouping,
                                       .inputs = {{uint8, {std::ssize(own)}}}};
      runtime::Topic topic = meant.topic();
      // A compiled rank would send other messages for it, and so must not be met.
      topic.fingerprint = ~topic.fingerprint;
      const std::array buffers{const_cast<std::byte*>(own.data()), all.data()};
      replica_.communicator.run(gather, topic, buffers, ir::describe(op.getLoc()), replica_.stop);
    });
  }

  std::int64_t replica() const override { return replica_.communicator.replica(); }

  absl::Status keep_going() override {
    return intercept([&] { replica_.stop(); });
  }

  absl::Status print(std::string_view title, std::string_view style, mlir::RankedTensorType type,
                     std::span<const std::byte> bytes) override {
    return intercept([&] {
      runtime::print(title, HostView(bytes.data(), dtype_in(type), type.getShape().vec()),
                     runtime::parse_print_style(style));
    });
  }

  absl::Status custom_call(ir::CustomCallOp op, std::span<std::byte* const> buffers) override {
    return intercept([&] { callers_.at(op)(buffers.data(), /*stream=*/nullptr); });
  }

  void rethrow_intercepted() const {
    if (intercepted_) std::rethrow_exception(intercepted_);
  }

 private:
  /// Holds an exception back until the interpreter has returned, as none may unwind through MLIR.
  absl::Status intercept(llvm::function_ref<void()> action) {
    try {
      action();
      return absl::OkStatus();
    } catch (...) {
      intercepted_ = std::current_exception();
      return absl::CancelledError("the host ended the run");
    }
  }

  const ReferenceEngine& engine_;
  const runtime::VariableStore& variables_;
  runtime::Transfers& transfers_;
  const runtime::Replica& replica_;
  CustomCallers& callers_;
  std::exception_ptr intercepted_;
};

class ReferenceEngine::Interpreting final : public Runner {
 public:
  Interpreting(const ReferenceEngine& engine, const runtime::VariableStore& variables)
      : engine_(engine), variables_(variables) {
    for (const auto& [op, custom] : engine.custom_ops_) {
      callers_.try_emplace(op, custom,
                           runtime::find_custom_kernel(custom.kernel, "cpu", custom.location));
    }
  }

  void run(std::size_t program, runtime::Transfers& transfers, const runtime::Replica& replica,
           runtime::Recorder* /*recorder*/) override {
    Environment environment(engine_, variables_, transfers, replica, callers_);
    const absl::Status status =
        engine_.interpreter_.run(engine_.signature_.programs[program].name, environment);
    environment.rethrow_intercepted();
    if (absl::IsOutOfRange(status)) raise_stray_index(std::string(status.message()));
    check(status);
  }

  std::int64_t bytes() const override { return 0; }

 private:
  const ReferenceEngine& engine_;
  const runtime::VariableStore& variables_;
  CustomCallers callers_;
};

ReferenceEngine::ReferenceEngine(const Ir& ir, const Snapshot& snapshot)
    : ir_(ir),
      interpreter_(snapshot.module),
      signature_{.num_host_transfers = snapshot.num_host_transfers} {
  for (ir::VariableOp variable : mlir::ModuleOp(snapshot.module).getOps<ir::VariableOp>()) {
    const TensorSpec spec = spec_of(variable.getType());
    positions_[variable.getSymName()] = signature_.variables.size();
    signature_.variables.push_back({variable.getSymName().str(),
                                    {spec.dtype, spec.shape},
                                    variable.getConstant(),
                                    variable.getRemote()});
  }
  for (const Snapshot::Stream& stream : snapshot.streams) {
    positions_[stream.symbol] = signature_.streams.size();
    signature_.streams.push_back(
        {stream.symbol, {stream.spec.dtype, stream.spec.shape}, stream.is_host_to_device});
  }
  for (const Snapshot::Program& program : snapshot.programs) {
    signature_.programs.push_back({program.name, program.streams, program.writes_variables});
  }
  for (const ir::CustomCallOp op : interpreter_.custom_calls()) {
    custom_ops_.emplace_back(op, custom_op_of(op));
  }
}

std::unique_ptr<Runner> ReferenceEngine::create_runner(const runtime::VariableStore& variables) {
  return std::make_unique<Interpreting>(*this, variables);
}

}  // namespace

std::unique_ptr<Engine> create_reference_engine(const Ir& ir, const Snapshot& snapshot) {
  return std::make_unique<ReferenceEngine>(ir, snapshot);
}

}  // namespace abele::detail
