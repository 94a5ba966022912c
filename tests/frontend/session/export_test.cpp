// What differs from Python: the types, the locations of errors, and a step's allocations.

#include <filesystem>
#include <string>
#include <vector>

#include <unistd.h>

#include "abele/abele.h"
#include "tests/frontend/session/allocations.h"
#include "tests/runtime/expect_error.h"

namespace abele {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using Floats = std::vector<float>;

/// The main program adds "x" to "total". "peek" sends the total as "seen".
class Exported : public testing::Test {
 protected:
  Exported() {
    const Ir ir;
    const auto scope = ir.main_graph().enter();
    const Tensor total = variable(Floats{1, 2}, {.name = "total"});
    total += ops::host_load(h2d_stream({2}, float32, "x"));
    {
      const auto inside = ir.add_program("peek").enter();
      ops::host_store(d2h_stream({2}, float32, "seen"), total);
    }
    Session(ir).save(path_);
  }
  ~Exported() override { std::filesystem::remove(path_); }

  const std::string& path() const { return path_; }

 private:
  std::string path_ = testing::TempDir() + "abele-export-" + std::to_string(getpid());
};

Floats values(const HostArray& array) {
  return {array.span<float>().begin(), array.span<float>().end()};
}

TEST_F(Exported, ItListsWhatItHolds) {
  const LoadedSession session = load(path());
  EXPECT_THAT(session.programs(),
              ElementsAre(FieldsAre("main", ElementsAre("x"), ElementsAre(), true),
                          FieldsAre("peek", ElementsAre(), ElementsAre("seen"), false)));
  EXPECT_THAT(session.variables(), ElementsAre(FieldsAre("total", float32, Shape{2}, false)));
  EXPECT_EQ(session.host_shape("seen"), Shape{2});
}

TEST_F(Exported, ItRunsByName) {
  const LoadedSession session = load(path());
  session.run({{"x", Floats{10, 20}}});
  EXPECT_THAT(values(session.run({}, {.program = "peek"})["seen"]), ElementsAre(11, 22));
  session.write_variable_data("total", Floats{5, 6});
  session.run({{"x", Floats{1, 1}}});
  EXPECT_THAT(values(session.get_tensor_data("total")), ElementsAre(6, 7));
}

TEST_F(Exported, AStepOutlivesItsSessionAndAllocatesNothing) {
  NamedOutputs outputs = load(path()).create_host_outputs("peek");
  const Step step = load(path()).bind({}, outputs, "peek");
  const std::int64_t allocations = test::allocations();
  step.run();
  EXPECT_EQ(test::allocations(), allocations);
  EXPECT_THAT(values(outputs["seen"]), ElementsAre(1, 2));
}

TEST_F(Exported, ErrorsNameTheCallersLine) {
  EXPECT_ERROR(ValueError, "export_test.cpp:", load(path()).run({{"y", Floats{1, 2}}}));
  std::filesystem::resize_file(path(), std::filesystem::file_size(path()) - 1);
  EXPECT_ERROR(ValueError, "export_test.cpp:", load(path()));
}

}  // namespace
}  // namespace abele
