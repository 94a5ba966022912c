#include "passes/serialise.h"

#include "ir/purpose.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/TypeSwitch.h"
#include "passes/cuda/library_matmul.h"
#include "passes/format_fields.h"
#include "passes/fusion/source.h"
#include "passes/graph/dataflow.h"
#include "passes/library_commands.h"
#include "passes/memory/plan.h"
#include "runtime/format/executable.pb.h"

namespace abele::passes {
namespace {

using Commands = google::protobuf::RepeatedPtrField<format::Command>;

/// Only the resident unit can be empty, and is then left out.
uint32_t position_of_unit(const DeviceCode& code, int64_t unit) {
  return code.units.contains(kResidentUnit) ? unit : unit - 1;
}

class Serialiser {
 public:
  Serialiser(mlir::ModuleOp module, const DeviceCode& code, format::Executable& executable)
      : module_(module), symbols_(module), code_(code), executable_(executable) {}

  void write_module() {
    for (auto variable : module_.getOps<ir::VariableOp>()) write_variable(variable);
    for (auto stream : module_.getOps<ir::StreamOp>()) write_stream(stream);
    const llvm::SmallVector<ir::GraphOp> programs = programs_of(module_);
    for (const ir::GraphOp graph : ir::callees_first(programs, symbols_)) write_function(graph);
    for (const ir::GraphOp graph : programs) write_program(graph);
  }

 private:
  uint32_t number_of(mlir::FlatSymbolRefAttr symbol) const { return numbers_.at(symbol.getAttr()); }

  void write_variable(ir::VariableOp variable) {
    numbers_[variable.getSymNameAttr()] = executable_.variables_size();
    format::Variable& out = *executable_.add_variables();
    out.set_name(variable.getSymName().str());
    write_type(variable.getType(), *out.mutable_type());
    out.set_constant(variable.getConstant());
    out.set_remote(variable.getRemote());
  }

  void write_stream(ir::StreamOp stream) {
    numbers_[stream.getSymNameAttr()] = executable_.streams_size();
    format::Stream& out = *executable_.add_streams();
    out.set_name(stream.getSymName().str());
    write_type(stream.getType(), *out.mutable_type());
    out.set_direction(stream.getDirection() == ir::Direction::h2d ? format::Stream::HOST_TO_DEVICE
                                                                  : format::Stream::DEVICE_TO_HOST);
  }

  void write_function(ir::GraphOp graph) {
    numbers_[graph.getSymNameAttr()] = executable_.functions_size();
    format::Function& out = *executable_.add_functions();
    out.set_name(graph.getSymName().str());
    out.set_frame_bytes(planned_number(graph, kFrameBytesAttr));
    out.set_parameter_count(graph.getNumArguments() + graph.getNumResults());
    out.set_slot_count(planned_number(graph, kSlotCountAttr));
    write_block(graph.getBlock(), *out.mutable_commands());
  }

  void write_program(ir::GraphOp program) {
    format::Program& out = *executable_.add_programs();
    out.set_name(program.getProgramAttr().str());
    out.set_function(numbers_.at(program.getSymNameAttr()));
    out.set_writes_variables(!program.getBlock().getOps<ir::WriteOp>().empty());

    llvm::BitVector streams(executable_.streams_size());
    for (ir::GraphOp graph : ir::callees_first({program}, symbols_)) {
      graph.walk([&](ir::RemoteStoreOp) { out.set_writes_variables(true); });
      graph.walk([&](ir::HostLoadOp load) { streams.set(number_of(load.getStreamAttr())); });
      graph.walk([&](ir::HostStoreOp store) { streams.set(number_of(store.getStreamAttr())); });
    }
    for (const unsigned stream : streams.set_bits()) out.add_streams(stream);
  }

  /// The ops not named here only say where data lies or that it is needed, which is settled by now.
  void write_block(mlir::Block& block, Commands& out) {
    for (mlir::Operation& op : block) {
      llvm::TypeSwitch<mlir::Operation*>(&op)
          .Case<ir::FusionOp, ir::DotOp, ir::CopyOp, ir::HostLoadOp, ir::HostStoreOp, ir::CallOp,
                ir::LoopOp, ir::IfOp, ir::ConvolutionOp, ir::PrintOp, ir::RemoteLoadOp,
                ir::RemoteStoreOp, ir::CollectiveOp, ir::CodeLoadOp, ir::CodeReleaseOp,
                ir::ParallelCallOp, ir::CustomCallOp>([&](auto typed) {
            format::Command& command = *out.Add();
            command.set_location(location_of(typed));
            write_command(typed, command);
          });
    }
  }

  void write_command(ir::FusionOp fusion, format::Command& command) {
    if (is_library_call(fusion)) return write_library_call(cuda::LibraryMatmul(fusion), command);
    const KernelLaunch& launch = code_.launches.at(fusion);
    format::Launch& out = *command.mutable_launch();
    out.set_kernel(launch.kernel);
    write_buffers(fusion, *out.mutable_buffers());
    write_fused(fusion, write_work(fusion, stringifyKernelKind(fusion.getKind()),
                                   code_.kernels[launch.kernel].symbol, command));
    out.set_input_count(fusion.getNumOperands());
    out.set_tasks(launch.needs.tasks);
    out.set_max_threads(launch.needs.max_threads);
    out.set_threads_per_task(launch.needs.threads_per_task);
    for (auto op : fusion.getBody()->getOps<ir::CheckIndexOp>()) {
      format::IndexCheck& check = *out.add_checks();
      check.set_subject(op.getSubject().str());
      check.set_location(location_of(op));
      check.set_lowest(static_cast<int64_t>(op.getLowest()));
      check.set_bound(op.getBoundAttr().getInt());
      check.set_is_unsigned(ir::is_unsigned(ir::element_of(op)));
    }
  }

  template <typename Op>
    requires llvm::is_one_of<Op, ir::DotOp, ir::ConvolutionOp, ir::CustomCallOp>::value
  static void write_command(Op op, format::Command& command) {
    write_library_call(op, command);
  }

  static void write_command(ir::PrintOp print, format::Command& command) {
    format::Print& out = *command.mutable_print();
    write_buffer(print.getValue(), *out.mutable_source());
    write_type(print.getValue().getType(), *out.mutable_type());
    out.set_title(print.getTitle().str());
    out.mutable_style()->ParseFromString(print.getStyle().str());
  }

  static void write_command(ir::CopyOp copy, format::Command& command) {
    format::Copy& out = *command.mutable_copy();
    write_buffer(copy.getInput(), *out.mutable_source());
    write_buffer(copy, *out.mutable_destination());
    out.set_bytes(ir::bytes_of(copy.getResult()));
    write_work(copy, "copy", "copy", command);
  }

  void write_command(ir::HostLoadOp load, format::Command& command) {
    format::Receive& out = *command.mutable_receive();
    out.set_stream(number_of(load.getStreamAttr()));
    if (!load->hasAttr(kCopiedInAttr)) return out.set_slot(buffer_of(load).getPosition());
    write_buffer(load, *out.mutable_destination());
    write_work(load, "copy", "host_load " + load.getStream(), command);
  }

  void write_command(ir::HostStoreOp store, format::Command& command) {
    format::Send& out = *command.mutable_send();
    out.set_stream(number_of(store.getStreamAttr()));
    write_buffer(store.getValue(), *out.mutable_source());
    write_work(store, "copy", "host_store " + store.getStream(), command);
  }

  template <typename Op>
  format::RemoteCopy& write_remote_copy(Op op, mlir::Value buffer, format::Command& command) {
    format::RemoteCopy& out = *command.mutable_remote_copy();
    out.set_variable(number_of(op.getVariableAttr()));
    write_buffer(op.getOffset(), *out.mutable_offset());
    out.set_offset_is_unsigned(ir::is_unsigned(ir::element_of(op.getOffset())));
    write_buffer(buffer, *out.mutable_buffer());
    write_work(op, "remote", op->getName().stripDialect() + " " + op.getVariable(), command);
    return out;
  }

  void write_command(ir::RemoteLoadOp load, format::Command& command) {
    write_remote_copy(load, load, command);
  }

  void write_command(ir::RemoteStoreOp store, format::Command& command) {
    write_remote_copy(store, store.getValue(), command).set_stores(true);
  }

  // The dialect and the format list kinds and reductions in the same order.
  void write_command(ir::CollectiveOp op, format::Command& command) {
    format::Collective& out = *command.mutable_collective();
    out.set_kind(static_cast<format::Collective::Kind>(op.getKind()));
    out.set_reduction(
        static_cast<format::Collective::Reduction>(op.getReduction().value_or(ir::Reduction::sum)));
    const auto [entry, is_new] =
        numbers_.try_emplace(op.getGroupsAttr(), executable_.groupings_size());
    if (is_new) assign(executable_.add_groupings()->mutable_assignment(), op.getGroups());
    out.set_grouping(entry->second);
    for (const mlir::Type input : op.getOperandTypes()) write_type(input, *out.add_inputs());
    write_buffers(op, *out.mutable_buffers());
    if (const auto routes = op.getRoutes()) assign(out.mutable_routes(), *routes);
    if (auto purpose = op->getAttrOfType<mlir::StringAttr>(ir::kPurposeAttr))
      out.set_purpose(purpose.str());
    write_work(op, "collective", stringifyEnum(op.getKind()), command);
  }

  uint32_t unit_owned_by(llvm::StringRef graph) const {
    return position_of_unit(code_, unit_of(symbols_.lookup(graph)));
  }

  void write_command(ir::CodeLoadOp load, format::Command& command) {
    command.set_load_code(unit_owned_by(load.getGraph()));
  }

  void write_command(ir::CodeReleaseOp release, format::Command& command) {
    command.set_release_code(unit_owned_by(release.getGraph()));
  }

  void write_call(mlir::Operation* call, format::Call& out) {
    out.set_function(numbers_.at(ir::callee_of(call)));
    write_buffers(call, *out.mutable_parameters());
    out.set_frame_offset(planned_number(call, kFrameOffsetAttr));
  }

  void write_command(ir::CallOp call, format::Command& command) {
    write_call(call, *command.mutable_call());
  }

  void write_command(ir::ParallelCallOp call, format::Command& command) {
    format::ParallelCall& out = *command.mutable_parallel_call();
    write_call(call, *out.mutable_first());
    out.set_shares(call.getSharesAttr().getInt());
    for (const auto [i, input] : llvm::enumerate(call.getInputs())) {
      out.add_strides(i < call.getSplit() ? ir::bytes_of(input) / out.shares() : 0);
    }
    for (const mlir::Value result : call.getResults()) {
      out.add_strides(ir::bytes_of(result) / out.shares());
    }
  }

  void write_command(ir::LoopOp loop, format::Command& command) {
    format::Loop& out = *command.mutable_loop();
    out.set_count(loop.getCountAttr().getInt());
    if (loop.getGuarded()) write_buffer(loop.getResult(0), *out.mutable_guard());
    write_block(*loop.getBody(), *out.mutable_body());
  }

  void write_command(ir::IfOp op, format::Command& command) {
    format::Branch& out = *command.mutable_branch();
    write_buffer(op.getCondition(), *out.mutable_condition());
    write_block(op.getThenRegion().front(), *out.mutable_if_true());
    write_block(op.getElseRegion().front(), *out.mutable_if_false());
  }

  mlir::ModuleOp module_;
  const mlir::SymbolTable symbols_;
  const DeviceCode& code_;
  format::Executable& executable_;
  /// The position in its table of each symbol, by its name, and of each grouping.
  llvm::DenseMap<mlir::Attribute, uint32_t> numbers_;
};

void write_target(const Requirements& target, format::Target& out) {
  out.set_architecture(std::string(target.architecture));
  out.set_name(std::string(target.name));
  for (const std::string_view feature : target.features) out.add_features(std::string(feature));
}

void write_code(const DeviceCode& code, format::Executable& out) {
  for (const auto& [unit, object] : code.units) {
    format::CodeUnit& written = *out.add_code_units();
    written.set_code(object);
    written.set_on_demand(unit != kResidentUnit);
  }
  for (const auto& [unit, symbol] : code.kernels) {
    format::Kernel& written = *out.add_kernels();
    written.set_code_unit(position_of_unit(code, unit));
    written.set_symbol(symbol);
  }
  out.set_scratch_bytes(code.scratch_bytes);
}

}  // namespace

std::string serialise(mlir::ModuleOp module, const DeviceCode& code, const Requirements& target,
                      const CompileOptions& options) {
  format::Executable executable;
  executable.set_format_version(format::FORMAT_VERSION_1);
  executable.set_num_host_transfers(options.num_host_transfers);
  executable.set_replicas(options.replicas);
  executable.set_allow_tf32(options.allow_tf32);
  write_target(target, *executable.mutable_target());
  write_code(code, executable);
  Serialiser(module, code, executable).write_module();
  return executable.SerializeAsString();
}

}  // namespace abele::passes
