#include "frontend/session/catalog.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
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

}  // namespace

Catalog::Catalog(const Ir& ir, const Snapshot& snapshot, runtime::Signature signature)
    : ir_(ir),
      signature_(std::move(signature)),
      remote_dir_(snapshot.remote_dir),
      stream_handles_(snapshot.streams.size()) {
  signature_.replication = snapshot.replication;
  const std::int64_t replicas = snapshot.replication.total;
  const auto same_on_all = std::make_shared<const runtime::Distribution>(
      runtime::Distribution{.groups = runtime::Grouping::strided(replicas, 1, replicas),
                            .shard_sets = runtime::Grouping::strided(replicas, 1, 1)});
  const Positions variables(signature_.variables);
  for (const Snapshot::Data& data : snapshot.data) {
    Data& row =
        data_.emplace_back(data.index, data.name, data.is_variable, data.data, data.mapping);
    row.shape_when_read = row.view().shape();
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

  const Positions streams(signature_.streams);
  for (const Snapshot::Stream& stream : snapshot.streams) {
    const std::uint32_t position = streams[stream.symbol];
    stream_positions_.push_back(position);
    stream_handles_[position] = stream.index;
    signature_.streams[position].name = stream.name;
  }

  const Positions programs(signature_.programs);
  for (const Snapshot::Program& program : snapshot.programs) {
    programs_.push_back({program.index, programs[program.name]});
    // What a run must be given follows from the graph as built, so that all devices agree.
    std::vector<std::uint32_t>& needed = signature_.programs[programs_.back().position].streams;
    needed.clear();
    for (const std::uint32_t stream : program.streams) needed.push_back(stream_positions_[stream]);
  }
}

runtime::StreamRules Catalog::stream_rules() const {
  return ir_.flavour() == Flavour::popxl ? runtime::StreamRules::lenient
                                         : runtime::StreamRules::strict;
}

HostArray Catalog::new_array(const Data& variable, const Shape& shape) const {
  const DType dtype = variable.view().dtype();
  if (remote_dir_ && variable.residence &&
      signature_.variables[variable.residence->variable].remote) {
    return HostArray::in_file(dtype, shape, *remote_dir_);
  }
  return {dtype, shape};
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
  const auto found = std::ranges::lower_bound(data_, handle, {}, &Data::handle);
  if (found != data_.end() && found->handle == handle) return found - data_.begin();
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

std::uint32_t Catalog::find(const ProgramRef& program, std::string_view caller) const {
  if (const auto* graph = std::get_if<Graph>(&program)) return find_program(*graph, caller);
  if (const auto* name = std::get_if<std::string>(&program)) return find_program(*name, caller);
  return programs_.front().position;
}

std::uint32_t Catalog::find_program(const Graph& graph, std::string_view caller) const {
  require_own(graph, caller);
  const auto found = std::ranges::find(programs_, graph.handle().index(), &Program::handle);
  if (found != programs_.end()) return found->position;
  if (graph.is_program()) fail_too_new(caller, graph.name());
  fail<ValueError>(caller, ": '", graph.name(), "' is a subgraph, not a program");
}

std::uint32_t Catalog::find_program(const std::string& name, std::string_view caller) const {
  const auto& programs = signature_.programs;
  const auto found = std::ranges::find(programs, name, &runtime::Signature::Program::name);
  if (found != programs.end()) return found - programs.begin();
  const auto quote = [](std::string* out, const auto& each) { *out += "'" + each.name + "'"; };
  fail<ValueError>(caller, ": no program is called '", name, "'; this Session has ",
                   absl::StrJoin(programs, ", ", quote));
}

}  // namespace abele::detail
