#include "frontend/session/catalog.h"

#include <algorithm>
#include <memory>

#include "frontend/snapshot.h"
#include "llvm/ADT/StringMap.h"
#include "runtime/fail.h"

namespace abele::detail {
namespace {

/// Finds the rows of one of a signature's tables by name.
class Positions {
 public:
  template <typename Row>
  explicit Positions(const std::vector<Row>& table) {
    for (std::uint32_t i = 0; i < table.size(); ++i) positions_[table[i].name] = i;
  }

  std::uint32_t operator[](const std::string& name) const {
    const auto found = positions_.find(name);
    if (found == positions_.end()) fail<InternalError>("the executable lacks '", name, "'");
    return found->second;
  }

 private:
  llvm::StringMap<std::uint32_t> positions_;
};

[[noreturn]] void fail_too_new(std::string_view caller, const std::string& name) {
  fail<ValueError>(caller, ": '", name, "' was made after this Session; make a new Session");
}

/// As the Ir holds it.
Manifest::Data host_side_of(const Snapshot::Data& data) {
  using Mapped = Manifest::Data::Mapped;
  Manifest::Data row{.name = data.name,
                     .is_variable = data.is_variable,
                     .initial = data.mapping ? data.mapping->view : data.data->view(),
                     .owner = data.data};
  row.shape_when_read = row.initial.shape();
  row.may_change = data.is_written;
  if (const auto& mapping = data.mapping) {
    row.owner = mapping;
    if (mapping->use == Mapping::Use::writable) row.mapped = Mapped::writable;
    if (mapping->use == Mapping::Use::read_only) row.mapped = Mapped::read_only;
    if (mapping->flush) row.flush = [mapping] { mapping->flush(); };
  }
  return row;
}

std::vector<Manifest::Data> data_of(const Snapshot& snapshot, const runtime::Signature& signature) {
  const std::int64_t replicas = snapshot.replication.total;
  const auto same_on_all = std::make_shared<const runtime::Distribution>(
      runtime::Distribution{.groups = runtime::Grouping::strided(replicas, 1, replicas),
                            .shard_sets = runtime::Grouping::strided(replicas, 1, 1)});
  const Positions variables(signature.variables);
  std::vector<Manifest::Data> rows;
  for (const Snapshot::Data& data : snapshot.data) {
    Manifest::Data& row = rows.emplace_back(host_side_of(data));
    if (!data.symbol) continue;
    row.residence = {.variable = variables[*data.symbol],
                     .entry = data.entry,
                     .value_bytes = runtime::TensorType{data.spec.dtype, data.spec.shape}.bytes(),
                     .distribution = data.distribution ? data.distribution : same_on_all};
    if (row.residence->distribution->all_replicas) {
      row.shape_when_read = data.spec.shape;
      row.shape_when_read.insert(row.shape_when_read.begin(), replicas);
    }
  }
  return rows;
}

}  // namespace

Manifest manifest_of(const Ir& ir, const Snapshot& snapshot, const runtime::Signature& signature) {
  const Positions streams(signature.streams);
  const Positions programs(signature.programs);
  Manifest manifest{.signature = signature,
                    .data = data_of(snapshot, signature),
                    .main_program = programs[snapshot.programs.front().name],
                    .stream_rules = ir.flavour() == Flavour::popxl ? runtime::StreamRules::lenient
                                                                   : runtime::StreamRules::strict,
                    .remote_dir = snapshot.remote_dir};
  manifest.signature.replication = snapshot.replication;
  for (const Snapshot::Stream& stream : snapshot.streams) {
    manifest.signature.streams[streams[stream.symbol]].name = stream.name;
  }
  // What a run must be given follows from the graph as built, so that all devices agree.
  for (const Snapshot::Program& program : snapshot.programs) {
    std::vector<std::uint32_t>& needed =
        manifest.signature.programs[programs[program.name]].streams;
    needed.clear();
    for (const std::uint32_t stream : program.streams) {
      needed.push_back(streams[snapshot.streams[stream].symbol]);
    }
  }
  return manifest;
}

Catalog::Catalog(const Ir& ir, const Snapshot& snapshot, const runtime::Signature& signature)
    : ir_(ir), stream_handles_(snapshot.streams.size()) {
  for (const Snapshot::Data& data : snapshot.data) data_handles_.push_back(data.index);
  const Positions streams(signature.streams);
  for (const Snapshot::Stream& stream : snapshot.streams) {
    stream_handles_[stream_positions_.emplace_back(streams[stream.symbol])] = stream.index;
  }
  const Positions programs(signature.programs);
  for (const Snapshot::Program& program : snapshot.programs) {
    programs_.push_back({program.index, programs[program.name]});
  }
}

template <typename Object>
void Catalog::require_own(const Object& object, std::string_view caller) const {
  if (object.handle().ir() != ir_.state()) {
    fail<ValueError>(caller, ": '", object.name(), "' belongs to another Ir than this Session's");
  }
}

std::size_t Catalog::find(const Tensor& tensor, std::string_view caller) const {
  require_own(tensor, caller);
  const std::uint32_t handle = tensor.handle().index();
  const auto found = std::ranges::lower_bound(data_handles_, handle);
  if (found != data_handles_.end() && *found == handle) return found - data_handles_.begin();
  if (tensor.is_variable() || tensor.is_constant()) fail_too_new(caller, tensor.name());
  fail<TypeError>(
      caller, ": '", tensor.name(),
      "' is neither a variable nor a constant; other tensors reach the host by streams");
}

std::uint32_t Catalog::find(const Stream& stream, std::string_view caller) const {
  require_own(stream, caller);
  const std::uint32_t handle = stream.handle().index();
  if (handle >= stream_positions_.size()) fail_too_new(caller, stream.name());
  return stream_positions_[handle];
}

std::uint32_t Catalog::find(const Graph& program, std::string_view caller) const {
  require_own(program, caller);
  const auto found = std::ranges::find(programs_, program.handle().index(), &Program::handle);
  if (found != programs_.end()) return found->position;
  if (program.is_program()) fail_too_new(caller, program.name());
  fail<ValueError>(caller, ": '", program.name(), "' is a subgraph, not a program");
}

}  // namespace abele::detail
