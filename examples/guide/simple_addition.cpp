// Adds two streamed inputs, into new arrays and then into the caller's own.

#include <vector>

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;

int main() {
  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const auto a = abele::h2d_stream({1}, abele::float32, "a");
  const auto b = abele::h2d_stream({1}, abele::float32, "b");
  const auto total = abele::d2h_stream({1}, abele::float32, "total");
  ops::host_store(total, ops::add(ops::host_load(a), ops::host_load(b)));

  const abele::Session session(ir);
  const std::vector a_data = {1.5F};
  const std::vector b_data = {2.25F};
  const abele::Inputs inputs = {{a, a_data}, {b, b_data}};
  {
    const auto attached = session.enter();
    guide::check("total", session.run(inputs)[total], {1}, {3.75});
  }

  std::vector<float> mine(1);
  {
    const auto attached = session.enter();
    session.run_with_outputs(inputs, {{total, mine}});
  }
  guide::check("mine", mine, {1}, {3.75});
}
