// A grouping says which replicas start with the same value of a variable.

#include <span>
#include <vector>

#include <abele/abele.h>

#include "check.h"

using abele::HostView;
using abele::Tensor;

int main() {
  const std::vector values = guide::count_from(0, 8 * 3 * 3);
  // With several groups, the data has a leading axis that counts them.
  const HostView one(values.data(), {3, 3});
  const HostView four(values.data(), {4, 3, 3});
  const HostView eight(values.data(), {8, 3, 3});

  const abele::Ir ir(8);
  const auto building = ir.main_graph().enter();
  const auto alone = ir.replica_grouping({.group_size = 1});
  const auto neighbours = ir.replica_grouping({.group_size = 2});
  const auto strided = ir.replica_grouping({.stride = 4});
  constexpr auto kAll = abele::RetrievalMode::all_replicas;
  const std::vector variables = {
      abele::variable(one),
      abele::variable(eight, {.replica_grouping = alone}),
      abele::variable(four, {.replica_grouping = neighbours}),
      abele::variable(four, {.replica_grouping = neighbours, .retrieval_mode = kAll}),
      abele::variable(four, {.replica_grouping = strided}),
      abele::variable(four, {.replica_grouping = strided, .retrieval_mode = kAll})};

  // The host reads a value for each group, or else for each replica.
  const abele::Session session(ir);
  const auto check_rows = [&](const Tensor& variable, const abele::Shape& shape,
                              const std::vector<int>& rows) {
    guide::check("a replica holds one matrix", variable.shape() == abele::Shape{3, 3});
    std::vector<double> expected;
    for (const int row : rows) {
      for (const double value : std::span(values).subspan(row * 9, 9)) expected.push_back(value);
    }
    guide::check(variable.name(), session.get_tensor_data(variable), shape, expected);
  };
  check_rows(variables[0], {3, 3}, {0});
  check_rows(variables[1], {8, 3, 3}, {0, 1, 2, 3, 4, 5, 6, 7});
  check_rows(variables[2], {4, 3, 3}, {0, 1, 2, 3});
  check_rows(variables[3], {8, 3, 3}, {0, 0, 1, 1, 2, 2, 3, 3});
  check_rows(variables[4], {4, 3, 3}, {0, 1, 2, 3});
  check_rows(variables[5], {8, 3, 3}, {0, 1, 2, 3, 0, 1, 2, 3});
}
