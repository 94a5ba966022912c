#include "frontend/train/peers.h"

#include <cstring>

#include "abele/ops/collectives.h"
#include "abele/ops/io.h"
#include "abele/session.h"

namespace abele::train::detail {
namespace {

constexpr std::int64_t kBlockBytes = 1 << 16;

/// Makes `program` apply a collective to one array.
Graph exchange(const Graph& program, const Shape& shape, DType dtype, const auto& collective) {
  const GraphScope scope = program.enter();
  ops::host_store(d2h_stream(shape, dtype), collective(ops::host_load(h2d_stream(shape, dtype))));
  return program;
}

}  // namespace

/// Each process has one replica.
struct Peers::Programs {
  Programs(const Replication& job, std::optional<double> timeout)
      : ir(Replication{job.processes(), 1, job.process()}),
        greatest(exchange(ir.main_graph(), {}, int64,
                          [](const Tensor& t) {
                            return ops::collectives::replicated_all_reduce(t, {.op = "max"});
                          })),
        broadcast(exchange(ir.add_program("broadcast"), {kBlockBytes}, uint8,
                           [](const Tensor& t) { return ops::collectives::broadcast(t); })),
        session(ir, {.device = "cpu", .threads = 1, .collective_timeout = timeout}) {}

  HostArray run(const Graph& program, const HostView& own) const {
    return session.run({{session.expected_inputs(program).front(), own}}, {.program = program})
        .begin()
        ->second;
  }

  Ir ir;
  Graph greatest;
  Graph broadcast;
  Session session;
};

Peers::Peers(const Replication& replication, std::optional<double> timeout)
    : is_first_(replication.process() == 0),
      programs_(replication.processes() > 1 ? std::make_unique<Programs>(replication, timeout)
                                            : nullptr) {}

Peers::~Peers() = default;

std::int64_t Peers::greatest(std::int64_t own) const {
  if (!programs_) return own;
  return programs_->run(programs_->greatest, HostView(&own, {})).item<std::int64_t>();
}

std::string Peers::broadcast(std::string bytes) const {
  if (!programs_) return bytes;
  const std::int64_t size = greatest(is_first_ ? std::ssize(bytes) : 0);
  bytes.resize((size + kBlockBytes - 1) / kBlockBytes * kBlockBytes);
  for (std::int64_t start = 0; start < size; start += kBlockBytes) {
    const HostArray block =
        programs_->run(programs_->broadcast, {&bytes[start], uint8, {kBlockBytes}});
    std::memcpy(&bytes[start], block.data(), kBlockBytes);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace abele::train::detail
