#pragma once

#include <source_location>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "abele/abele.h"

namespace abele::test {

using Floats = std::vector<float>;

inline HostArray floats(Shape shape, std::initializer_list<float> elements) {
  return HostArray::of<float>(std::move(shape), elements);
}

inline HostArray ints(Shape shape, std::initializer_list<int> elements) {
  return HostArray::of<int>(std::move(shape), elements);
}

/// Matches values that a few float32 roundings separate from the `expected` ones.
inline auto are_near(const Floats& expected) {
  return testing::Pointwise(testing::FloatNear(2e-6F), expected);
}

/// Has the main graph of a new Ir current.
class Building : public testing::Test {
 protected:
  /// `action` must throw `Exception` with `message` and this line, and leave the Ir as it was.
  template <typename Exception, typename Action>
  void expect_error(const std::string& message, Action action,
                    std::source_location here = std::source_location::current()) {
    const std::string before = ir.str();
    const std::size_t tensors = get_current_graph().tensors().size();
    const std::string place = std::string(" (") + here.file_name() + ":";
    EXPECT_THAT(action, testing::ThrowsMessage<Exception>(testing::StartsWith(message + place)));
    EXPECT_EQ(ir.str(), before) << message;
    EXPECT_EQ(get_current_graph().tensors().size(), tensors) << message;
  }

  Ir ir;
  GraphScope scope = ir.main_graph().enter();
};

/// Also runs the Ir, on the device that is the test's parameter.
class Running : public Building, public testing::WithParamInterface<const char*> {
 protected:
  /// A tensor that is loaded at run time, out of the constant folder's reach.
  Tensor fed(HostArray data) {
    const HostToDeviceStream stream = h2d_stream(data.shape(), data.dtype());
    feeds_.emplace_back(stream, std::move(data));
    return ops::host_load(stream);
  }

  /// Expects `tensor` to hold these values at this point of the program.
  void expect(const Tensor& tensor, Floats values,
              std::source_location here = std::source_location::current()) {
    const DeviceToHostStream stream = d2h_stream(tensor.shape(), tensor.dtype());
    ops::host_store(stream, tensor);
    expectations_.push_back({stream, std::move(values), here});
  }

  Session compile() const { return Session(ir, {.device = GetParam()}); }

  void TearDown() override {
    if (expectations_.empty()) return;
    const Outputs outputs = compile().run(Inputs(feeds_.begin(), feeds_.end()));
    for (const auto& [stream, values, here] : expectations_) {
      const testing::ScopedTrace trace(here.file_name(), static_cast<int>(here.line()), "expected");
      const HostArray actual(outputs[stream], float32);
      EXPECT_THAT(actual.span<float>(), are_near(values));
    }
  }

 private:
  struct Expectation {
    DeviceToHostStream stream;
    Floats values;
    std::source_location here;
  };

  std::vector<std::pair<HostToDeviceStream, HostArray>> feeds_;
  std::vector<Expectation> expectations_;
};

}  // namespace abele::test

#define ABELE_ON_EACH_DEVICE(Suite)                                        \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::Values("reference", "cpu"), \
                           [](const auto& device) { return std::string(device.param); })
