// The C++ spelling of groupings, remote buffers and shards.

#include <array>

#include "tests/frontend/testing.h"

namespace abele::test {
namespace {

using testing::ElementsAre;

TEST(Replication, ComesFromACountOrAJob) {
  EXPECT_EQ(Ir(4).replication(), (Replication{.total = 4, .local = 4}));
  const Ir ir(Replication{.total = 8, .local = 2, .offset = 4});
  EXPECT_EQ(ir.replication_factor(), 8);
  EXPECT_EQ(ir.instance_replication_factor(), 2);
  EXPECT_THAT(ir.replica_grouping({.stride = 2, .group_size = 2}).transpose().assignment(),
              ElementsAre(0, 0, 1, 1, 0, 0, 1, 1));
  EXPECT_THROW(ir.set_replication_factor(6), ValueError);
  EXPECT_THROW(Ir(0), ValueError);
}

TEST_F(Building, ShardsAndHandlesAreChecked) {
  ir.set_replication_factor(2);
  const auto [handle, shard] = replica_sharded_variable(floats({3}, {1, 2, 3}), {.name = "w"});
  const Graph graph = ir.create_graph([](const Tensor& t) { return t * 2; }, shard);
  EXPECT_EQ(graph.outputs().front().spec(), (TensorSpec{{2}, float32, {3}}));
  expect_error<TypeError>("shape_on_host: 'w_shard' is no variable",
                          [&] { shard.shape_on_host(); });
  expect_error<ValueError>("variable: shard_over is for replica_sharded_variable",
                           [] { variable(1, {.shard_over = 2}); });
}

using Replicas = Running;

TEST_P(Replicas, HoldGroupedRemoteAndShardedVariables) {
  ir.set_replication_factor(2);
  const Tensor step =
      variable(floats({2}, {10, 20}), {.replica_grouping = ir.replica_grouping({.group_size = 1})});
  const auto [sharded, shard] = replica_sharded_variable(Floats{1, 2, 3});
  shard += step;

  const RemoteBuffer scalars = remote_buffer({}, float32, 2);
  const Tensor counter =
      remote_variable(5.0, scalars, 1, {.retrieval_mode = RetrievalMode::all_replicas});
  ops::remote_store(scalars, 1, ops::remote_load(scalars, 1) + step);

  std::array<float, 2> backing{1, 2};
  const RemoteBuffer halves = replica_sharded_buffer({2}, float32);
  remote_replica_sharded_variable(InitialValue::mapped(MutableHostView(backing), nullptr, nullptr),
                                  halves);
  ops::remote_store(halves, 0, ops::remote_load(halves, 0) * step);

  Session session = compile();
  session.run({});
  session.weights_to_host();
  const auto read = [&](const Tensor& handle) {
    const HostArray data = session.get_tensor_data(handle);
    return Floats(data.span<float>().begin(), data.span<float>().end());
  };
  EXPECT_THAT(read(sharded), ElementsAre(11, 12, 23));
  EXPECT_THAT(read(counter), ElementsAre(15, 25));
  EXPECT_THAT(backing, ElementsAre(10, 40));
}

ABELE_ON_EACH_DEVICE(Replicas);

}  // namespace
}  // namespace abele::test
