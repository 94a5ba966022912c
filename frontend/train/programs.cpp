#include "frontend/train/programs.h"

#include <utility>

#include "abele/nn/mode.h"
#include "abele/ops.h"
#include "frontend/optim/tally.h"

namespace abele::train::detail {
namespace {

optim::Batch load_batch(const SampleSpecs& specs, std::int64_t samples, const std::string& prefix,
                        std::vector<HostToDeviceStream>& streams) {
  optim::Batch batch;
  for (TensorSpec spec : specs) {
    spec.shape.insert(spec.shape.begin(), samples);
    streams.push_back(h2d_stream(spec.shape, spec.dtype, join(prefix, "input", batch.size())));
    batch.push_back(ops::host_load(streams.back()));
  }
  return batch;
}

void store(const Tensor& figures, const std::string& prefix) {
  ops::host_store(d2h_stream(figures.shape(), figures.dtype(), prefix + "figures"), figures);
}

}  // namespace

Programs::Programs(Recipe recipe, Location where)
    : recipe_(std::move(recipe)), session_(build(where), recipe_.session, where), link_(session_) {}

Ir Programs::build(Location where) {
  const Ir ir(recipe_.replication, Flavour::abele, where);
  const LocationScope blame(where);
  if (const auto& training = recipe_.training) {
    const GraphScope scope = ir.main_graph().enter();
    Program program{ir.main_graph()};
    const optim::Batch batch = load_batch(training->specs, training->samples, "", program.inputs);
    std::vector<Tensor> values;
    for (const auto& [name, value] : training->optimizer.minimize(recipe_.objective, batch)) {
      program.names.push_back(name);
      values.push_back(value);
    }
    store(ops::stack(values), "");
    programs_.emplace(kTraining, program);
  }
  for (const std::int64_t size : recipe_.validation_sizes) {
    const std::string name = join("validate_", size);
    Program program{ir.add_program(name)};
    const GraphScope scope = program.graph.enter();
    const optim::Batch batch =
        load_batch(recipe_.validation_specs, size, name + "_", program.inputs);
    const Tensor counts =
        ops::host_load(program.inputs.emplace_back(h2d_stream({1}, bool_, name + "_counts")));
    const optim::Figures figures = [&] {
      const nn::ModeScope mode({.training = false, .compute_dtype = recipe_.compute_dtype});
      const LocationScope own_lines;
      return recipe_.objective(batch);
    }();
    const auto tally =
        optim::detail::Tally::of(figures, static_cast<double>(size), {"validate", where});
    program.names = tally.names;
    store(optim::detail::summed(ops::where(counts, tally.sums, constant(0.0))), name + "_");
    programs_.emplace(size, program);
  }
  return ir;
}

HostArray Programs::run(const Program& program, const std::vector<HostView>& arrays) {
  Inputs inputs;
  inputs.reserve(arrays.size());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const HostToDeviceStream& stream = program.inputs[i];
    inputs.emplace_back(stream,
                        HostView(arrays[i].data(), arrays[i].dtype(), session_.host_shape(stream)));
  }
  link_.push(abele::detail::kNowhere);
  Outputs outputs = session_.run(inputs, {.program = program.graph}, abele::detail::kNowhere);
  link_.pull();
  return std::move(outputs.begin()->second);
}

Metrics Programs::train(const Chunk& samples) {
  const Program& program = programs_.at(kTraining);
  const HostArray values = run(program, {samples.begin(), samples.end()});
  Metrics figures;
  for (const std::string& name : program.names) {
    const std::size_t position = figures.size();
    figures.emplace(name, values.span<float>()[position]);
  }
  return figures;
}

double Programs::validate(const Chunk& samples, std::int64_t first, std::int64_t size,
                          std::int64_t batches, Metrics& sums) {
  const Replication& replication = recipe_.replication;
  Chunk own = new_chunk(recipe_.validation_specs, replication.local * size);
  HostArray counts(bool_, {replication.local});
  for (std::int64_t replica = 0; replica < replication.local; ++replica) {
    const std::int64_t batch = replication.offset + replica;
    counts.span<bool>()[replica] = batch < batches;
    // A replica that has no batch repeats the first, since made-up samples might be out of range.
    const std::int64_t start = first + (batch < batches ? batch * size : 0);
    for (std::size_t i = 0; i < own.size(); ++i)
      copy_rows(samples[i], start, size, own[i], replica * size);
  }
  own.push_back(std::move(counts));

  const Program& program = programs_.at(size);
  const HostArray values = run(program, {own.begin(), own.end()});
  for (std::size_t i = 0; i < program.names.size(); ++i)
    sums[program.names[i]] += values.span<float>()[i];
  return values.span<float>()[program.names.size()];
}

}  // namespace abele::train::detail
