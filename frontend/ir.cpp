#include "abele/ir.h"

#include "frontend/ir_state.h"
#include "ir/builder.h"

namespace abele {
namespace {

template <typename Stream>
std::vector<Stream> used_streams(detail::IrState& state, ir::Direction direction) {
  llvm::DenseSet<detail::Index> used;
  for (const detail::GraphRow& graph : state.graphs) used.insert_range(graph.streams);
  std::vector<Stream> streams;
  for (const auto [index, stream] : llvm::enumerate(state.streams)) {
    if (used.contains(index) && stream.op.getDirection() == direction) {
      streams.push_back(state.wrap<Stream>(index));
    }
  }
  return streams;
}

void replicate(const detail::Blame& blame, detail::IrState& state, const Replication& replication) {
  if (state.has_session) blame.fail<RuntimeError>("the Ir has a Session already");
  try {
    replication.validate();
  } catch (const ValueError& error) {
    blame.fail<ValueError>("{0}", error.what());
  }
  state.replication = replication;
}

}  // namespace

Ir::Ir(Flavour flavour) : state_(std::make_shared<detail::IrState>(flavour)) {}

Ir::Ir(std::int64_t replicas, Flavour flavour, Location where)
    : Ir(Replication{.total = replicas}, flavour, where) {}

Ir::Ir(const Replication& replication, Flavour flavour, Location where) : Ir(flavour) {
  replicate({"Ir", where}, *state_, replication);
}

std::uint64_t Ir::id() const { return state_->id; }
Flavour Ir::flavour() const { return state_->flavour; }
IrOptions& Ir::options() const { return state_->options; }

Graph Ir::main_graph() const { return state_->wrap<Graph>(detail::kMainGraph); }

Graph Ir::add_program(const std::string& name, Location where) const {
  const detail::Blame blame{"add_program", where};
  if (name.empty()) blame.fail<ValueError>("the name is empty");
  if (state_->has_program(name)) blame.fail<ValueError>("a program is named '{0}' already", name);
  return state_->wrap<Graph>(state_->add_program(name, state_->location(where)));
}

std::vector<Graph> Ir::programs() const { return state_->wrap_all<Graph>(state_->programs); }

Graph Ir::create_empty_graph(const std::optional<std::string>& name, Location where) const {
  const std::string stem = name.value_or("graph");
  ir::Builder b(state_->location(where), state_->context());
  return state_->wrap<Graph>(state_->add_subgraph(stem, ir::GraphOp::create(b, stem)));
}

std::int64_t Ir::num_host_transfers() const { return state_->num_host_transfers; }

void Ir::set_num_host_transfers(std::int64_t count) const {
  if (count < 1) {
    detail::Blame{"num_host_transfers", detail::kNowhere}.fail<ValueError>(
        "expected at least 1, got {0}", count);
  }
  state_->num_host_transfers = count;
}

Replication Ir::replication() const { return state_->replication; }

void Ir::set_replication(const Replication& replication, Location where) const {
  replicate({"replication", where}, *state_, replication);
}

void Ir::set_replication_factor(std::int64_t replicas, Location where) const {
  const detail::Blame blame{"replication_factor", where};
  const Replication old = replication();
  if (replicas % old.processes() != 0) {
    blame.fail<ValueError>("{0} replicas do not divide among the {1} processes", replicas,
                           old.processes());
  }
  const std::int64_t local = replicas / old.processes();
  replicate(blame, *state_, {.total = replicas, .local = local, .offset = local * old.process()});
}

std::vector<HostToDeviceStream> Ir::get_all_h2d_streams() const {
  return used_streams<HostToDeviceStream>(*state_, ir::Direction::h2d);
}

std::vector<DeviceToHostStream> Ir::get_all_d2h_streams() const {
  return used_streams<DeviceToHostStream>(*state_, ir::Direction::d2h);
}

std::string Ir::str() const {
  std::string text;
  llvm::raw_string_ostream stream(text);
  state_->module().print(stream);
  return text;
}

}  // namespace abele
