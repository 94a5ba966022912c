// What a Session does for a PopXL Ir, and for variables in the user's memory.

#include <array>

#include "abele/abele.h"
#include "tests/runtime/expect_error.h"

namespace abele {
namespace {

using testing::ElementsAre;
using Ints = std::vector<std::int32_t>;

template <typename T>
std::vector<T> elements(const HostArray& array) {
  return {array.span<T>().begin(), array.span<T>().end()};
}

TEST(PopxlSession, StartsDetachedAndWrapsItsCursors) {
  Ir ir(Flavour::popxl);
  ir.set_num_host_transfers(2);
  const auto graph = ir.main_graph().enter();
  const HostToDeviceStream x = h2d_stream({}, int32, "same");
  const DeviceToHostStream y = d2h_stream({}, int32, "same");
  for (const int i : {0, 10, 20}) ops::host_store(y, ops::host_load(x) + i);

  const Ints input{1, 2};
  for (const char* device : {"cpu", "reference"}) {
    const Session session(ir, {.device = device});
    EXPECT_ERROR(ValueError, "detached", session.run({{x, input}}));
    const SessionScope scope(session);
    EXPECT_THAT(elements<std::int32_t>(session.run({{x, input}})[y]), ElementsAre(21, 12));
  }
}

TEST(PopxlSession, ConvertsAnyInputAsNumpyDoes) {
  const Ir ir(Flavour::popxl);
  const auto graph = ir.main_graph().enter();
  const HostToDeviceStream x = h2d_stream({2}, uint16);
  const DeviceToHostStream y = d2h_stream({2}, uint16);
  ops::host_store(y, ops::host_load(x));

  const Session session(ir);
  const SessionScope scope(session);
  const auto convert = [&](const HostView& input) {
    return elements<std::uint16_t>(session.run({{x, input}})[y]);
  };
  EXPECT_THAT(convert(Ints{-1, 65538}), ElementsAre(65535, 2));
  EXPECT_THAT(convert(std::array<std::int8_t, 2>{-2, 3}), ElementsAre(65534, 3));
  EXPECT_THAT(convert(std::array<std::uint8_t, 2>{255, 3}), ElementsAre(255, 3));
  EXPECT_THAT(convert(std::array{2.75, 7.0}), ElementsAre(2, 7));
}

TEST(MappedVariable, IsTheHostCopy) {
  Ints memory{1, 2};
  Ints flushed;
  const Ir ir;
  const auto graph = ir.main_graph().enter();
  const Tensor v = mapped_variable(MutableHostView(memory), nullptr, [&] { flushed = memory; });
  v += 1;

  const Session session(ir);
  memory[0] = 10;
  session.weights_from_host();
  {
    const SessionScope scope(session);
    session.run();
    EXPECT_THAT(memory, ElementsAre(10, 2));
  }
  EXPECT_THAT(flushed, ElementsAre(11, 3));
  session.write_variable_data(v, Ints{5, 6});
  EXPECT_THAT(flushed, ElementsAre(5, 6));
}

TEST(MappedVariable, ReadOnlyMemoryIsNeverWritten) {
  const Ints memory{1, 2};
  const Ir ir;
  const auto graph = ir.main_graph().enter();
  const Tensor v = mapped_variable(HostView(memory), nullptr, {}, {.name = "v"});
  v += 1;

  const Session session(ir);
  {
    const SessionScope scope(session);
    session.run();
    EXPECT_ERROR(ValueError, "'v' is mapped read-only", session.weights_to_host());
    EXPECT_ERROR(ValueError, "'v' is mapped read-only", session.write_variable_data(v, memory));
  }
  EXPECT_EQ(session.stats().downloads, 0);
  EXPECT_THAT(elements<std::int32_t>(session.get_tensor_data(v)), ElementsAre(1, 2));
}

TEST(MappedVariable, IsNeverConverted) {
  const std::array<double, 4> memory{};
  const Ir ir;
  const auto graph = ir.main_graph().enter();
  EXPECT_ERROR(ValueError, "float64 cannot become float32",
               mapped_variable(HostView(memory), nullptr, {}));
  EXPECT_ERROR(ValueError, "must be row-major",
               mapped_variable(HostView(memory.data(), int32, {2}, {8}), nullptr, {}));
}

}  // namespace
}  // namespace abele
