#include "ir/interpreter.h"

#include <cmath>
#include <limits>
#include <vector>

#include <gmock/gmock.h>

#include "absl/strings/str_replace.h"
#include "tests/ir/memory.h"
#include "tests/ir/parsed_module.h"

namespace abele::ir {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::IsNan;
using testing::Pointwise;
using Floats = std::vector<float>;
using Ints = std::vector<int32_t>;

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr int32_t kIntMin = std::numeric_limits<int32_t>::min();
constexpr int32_t kIntMax = std::numeric_limits<int32_t>::max();

/// Runs `body`, in which %x, of type !t, is a variable that lies in `values`.
template <typename T>
absl::Status run(const std::string& type, std::vector<T>& values, const std::string& body,
                 const std::string& declarations = "") {
  constexpr const char* kModule = R"(
    !t = tensor<TYPE>
    abele.variable @x : !t
    DECLARATIONS
    abele.graph @main() attributes {program = "main"} {
      %x = abele.variable_ref @x : !t
      BODY
      abele.return
    })";
  ParsedModule module(absl::StrReplaceAll(
      kModule, {{"TYPE", type}, {"DECLARATIONS", declarations}, {"BODY", body}}));
  Memory memory(std::as_writable_bytes(std::span(values)));
  return Interpreter(*module).run("main", memory);
}

/// The value of %y, of type !t, which `body` computes from %x.
template <typename T>
std::vector<T> compute(const std::string& type, std::vector<T> values, const std::string& body,
                       const std::string& declarations = "") {
  EXPECT_EQ(run(type, values, body + "\nabele.assign %x = %y : !t", declarations),
            absl::OkStatus());
  return values;
}

TEST(Interpreter, IntegersWrapAndNeverSignal) {
  EXPECT_THAT(compute("2xi32", Ints{kIntMax, -3}, "%y = abele.add %x, %x : !t"),
              ElementsAre(-2, -6));
  EXPECT_THAT(compute("2xi32", Ints{kIntMin, -3}, "%y = abele.abs %x : !t"),
              ElementsAre(kIntMin, 3));
  auto divide = [](const std::string& divisor) {
    return "%d = abele.constant " + divisor + " : !t\n%y = abele.div %x, %d : !t";
  };
  EXPECT_THAT(compute("2xi32", Ints{-9, 9}, divide("4")), ElementsAre(-2, 2));
  EXPECT_THAT(compute("i32", Ints{5}, divide("0")), ElementsAre(0));
  std::vector<int64_t> least{std::numeric_limits<int64_t>::min()};
  EXPECT_EQ(compute("i64", least, divide("-1")), least);
  EXPECT_THAT(compute("ui8", std::vector<uint8_t>{255}, divide("255")), ElementsAre(1));
}

TEST(Interpreter, ConversionsSaturateFromFloatAndWrapBetweenIntegers) {
  auto through = [](const std::string& type) {
    return "%0 = abele.convert %x : !t -> " + type + "\n%y = abele.convert %0 : " + type + " -> !t";
  };
  Floats floats{3e10, -3e10, kNan, -1.9};
  EXPECT_THAT(compute("4xf32", floats, through("tensor<4xi16>")),
              ElementsAre(32767, -32768, 0, -1));
  EXPECT_THAT(compute("4xf32", floats, through("tensor<4xui8>")), ElementsAre(255, 0, 0, 0));
  EXPECT_THAT(compute("2xi32", Ints{200, 256}, through("tensor<2xi8>")), ElementsAre(-56, 0));
  EXPECT_THAT(compute("2xi32", Ints{0, 256}, through("tensor<2xi1>")), ElementsAre(0, 1));
}

TEST(Interpreter, MaximumKeepsNanAndOrdersZeros) {
  Floats y = compute("3xf32", Floats{kNan, -0.0, 2},
                     "%zero = abele.constant 0.0 : !t\n%y = abele.max %x, %zero : !t");
  EXPECT_THAT(y, ElementsAre(IsNan(), 0, 2));
  EXPECT_FALSE(std::signbit(y[1]));
  EXPECT_THAT(compute("2x2xf32", Floats{-1, kNan, -3, 4}, R"(
                %0 = abele.reduce max %x [0] : !t -> tensor<2xf32>
                %y = abele.broadcast %0 [0] : tensor<2xf32> -> !t)"),
              ElementsAre(-1, -1, IsNan(), IsNan()));
}

TEST(Interpreter, SumsAreWide) {
  EXPECT_THAT(compute("3xf32", Floats{1e8, 1, -1e8}, R"(
                %0 = abele.reduce sum %x [0] : !t -> tensor<f32>
                %y = abele.broadcast %0 [] : tensor<f32> -> !t)"),
              ElementsAre(1, 1, 1));
}

TEST(Interpreter, MultipliesBatchesOfTransposedMatrices) {
  Ints x{1, 2, 3, 4, 0, 1, 2, 0};
  EXPECT_THAT(compute("2x2x2xi32", x, "%y = abele.dot %x transposed, %x : !t, !t -> !t"),
              ElementsAre(10, 14, 14, 20, 4, 0, 0, 1));
  EXPECT_THAT(compute("2x2x2xi32", x, "%y = abele.dot %x, %x transposed : !t, !t -> !t"),
              ElementsAre(5, 11, 11, 25, 1, 0, 0, 4));
}

TEST(Interpreter, EmptySumsAreZero) {
  EXPECT_THAT(compute("1x2xf32", Floats{1, 2}, R"(
                %0 = abele.constant 1.0 : tensor<1x0xf32>
                %1 = abele.constant 1.0 : tensor<0x2x3xf32>
                %2 = abele.reduce sum %1 [2] : tensor<0x2x3xf32> -> tensor<0x2xf32>
                %y = abele.dot %0, %2 : tensor<1x0xf32>, tensor<0x2xf32> -> !t)"),
              ElementsAre(0, 0));
}

TEST(Interpreter, GeluAndItsSlopeMatchTheTanhForm) {
  auto gelu = [](double x) {
    return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
  };
  Floats x{-3, -0.5, 0, 1, 4};
  Floats values;
  Floats slopes;
  for (double point : x) {
    values.push_back(static_cast<float>(gelu(point)));
    slopes.push_back(static_cast<float>((gelu(point + 1e-6) - gelu(point - 1e-6)) / 2e-6));
  }
  std::string slope = "%one = abele.constant 1.0 : !t\n%y = abele.gelu_grad %x, %one : !t";
  EXPECT_THAT(compute("5xf32", x, "%y = abele.gelu %x : !t"), Pointwise(FloatNear(1e-6), values));
  EXPECT_THAT(compute("5xf32", x, slope), Pointwise(FloatNear(2e-6), slopes));
  EXPECT_THAT(compute("4xf32", Floats{-1e30, 1e30, kInf, kNan}, slope),
              ElementsAre(0, 1, 1, IsNan()));
}

TEST(Interpreter, SoftmaxAndItsGradients) {
  Floats logits{0, std::log(3.0F)};
  auto near = [](float a, float b) { return Pointwise(FloatNear(1e-6), Floats{a, b}); };
  // The gradient that comes in is [0, 1].
  auto gradient = [](const std::string& op) {
    return "%i = abele.iota 0 : tensor<2xi32>\n%g = abele.convert %i : tensor<2xi32> -> !t\n"
           "%0 = abele." +
           op +
           " %x {axis = 0} : !t\n"
           "%y = abele." +
           op + "_grad %0, %g {axis = 0} : !t";
  };
  EXPECT_THAT(compute("2xf32", Floats{1e30, 0}, "%y = abele.softmax %x {axis = 0} : !t"),
              ElementsAre(1, 0));
  EXPECT_THAT(compute("2xf32", logits, gradient("softmax")), near(-0.1875, 0.1875));
  EXPECT_THAT(compute("2xf32", logits, gradient("log_softmax")), near(-0.25, 0.25));
}

TEST(Interpreter, CrossEntropyAndItsGradient) {
  auto run_with = [](const Floats& logits, const std::string& smoothing, const std::string& y) {
    constexpr const char* kBody = R"(
      %label = abele.constant 1 : tensor<ui8>
      %two = abele.constant 2.0 : tensor<f32>
      %r:3 = abele.cross_entropy %x, %label {smoothing = SMOOTHING} : !t, tensor<ui8>
      %loss = abele.broadcast %r#0 [] : tensor<f32> -> !t
      %grad = abele.cross_entropy_grad %x, %label, %r#1, %r#2, %two {smoothing = SMOOTHING}
          : !t, tensor<ui8>, tensor<f32>
      %y = abele.copy RESULT : !t)";
    return compute("2xf32", logits,
                   absl::StrReplaceAll(kBody, {{"SMOOTHING", smoothing}, {"RESULT", y}}));
  };
  // The probabilities are [1/4, 3/4], and the smoothed target is [0.1, 0.9].
  Floats logits{0, std::log(3.0F)};
  EXPECT_NEAR(run_with(logits, "0.2", "%loss")[0], -0.1 * std::log(0.25) - 0.9 * std::log(0.75),
              1e-6);
  EXPECT_THAT(run_with(logits, "0.2", "%grad"), Pointwise(FloatNear(1e-6), Floats{0.3, -0.3}));
  EXPECT_THAT(run_with({-kInf, 5}, "0.0", "%loss"), ElementsAre(0, 0));
  EXPECT_THAT(run_with({-kInf, 5}, "0.0", "%grad"), ElementsAre(0, 0));
}

TEST(Interpreter, WritesGoThroughViewsAndNeverOvertakeReads) {
  EXPECT_THAT(
      compute("2x2xi32", Ints{1, 2, 3, 4}, "%y = abele.view %x transposed [1, 0] : !t -> !t"),
      ElementsAre(1, 3, 2, 4));
  Ints x(6);
  EXPECT_TRUE(run("2x3xi32", x, R"(
    %0 = abele.view %x transposed [1, 0] : !t -> tensor<3x2xi32>
    %1 = abele.view %0 : tensor<3x2xi32> -> tensor<6xi32>
    %2 = abele.iota 0 : tensor<6xi32>
    abele.assign %1 = %2 : tensor<6xi32>)")
                  .ok());
  EXPECT_THAT(x, ElementsAre(0, 2, 4, 1, 3, 5));
}

constexpr const char* kAddTo = R"(
  abele.graph @add_to(%total: !t, %x: !t) -> !t {
    %0 = abele.add %total, %x : !t
    abele.assign %total = %0 : !t
    %1 = abele.add %0, %0 : !t
    abele.return %1 : !t
  })";

TEST(Interpreter, CopiesBackOnlyWhatIsWrittenAndByReference) {
  auto after = [](const std::string& call) {
    Ints x{1};
    EXPECT_TRUE(run("i32", x, call, kAddTo).ok());
    return x[0];
  };
  EXPECT_EQ(after("abele.call @add_to(%x, %x) : (!t, !t) -> ()"), 1);
  EXPECT_EQ(after("abele.call @add_to(%x, %x) by_reference [0, 1] : (!t, !t) -> ()"), 2);
  EXPECT_EQ(after("abele.repeat 3 @add_to(%x, %x) carried [] by_reference [0] : (!t, !t) -> ()"),
            8);
  // The trips get (1, 1) and (4, 2).
  EXPECT_EQ(
      after("%0 = abele.repeat 2 @add_to(%x, %x) carried [0] by_reference [0] : (!t, !t) -> !t"),
      6);
}

TEST(Interpreter, RepeatCarriesOutputs) {
  auto repeat = [](const std::string& count) {
    return "%y = abele.repeat " + count + " @add_to(%x, %x) carried [0] : (!t, !t) -> !t";
  };
  EXPECT_THAT(compute("i32", Ints{1}, repeat("0"), kAddTo), ElementsAre(1));
  EXPECT_THAT(compute("i32", Ints{1}, repeat("3"), kAddTo), ElementsAre(22));
  Ints x{1};
  EXPECT_EQ(run("i32", x, repeat("1000000000000"), kAddTo), absl::CancelledError("stopped"));
}

TEST(Interpreter, StreamsCopyAndPassOnErrors) {
  std::string streams =
      "abele.stream h2d @in : !t abele.stream d2h @out : !t "
      "abele.stream h2d @empty : !t";
  Ints x{3};
  EXPECT_EQ(run("i32", x, R"(
              %0 = abele.host_load @in : !t
              %1 = abele.neg %0 : !t
              abele.host_store @out, %1 : !t
              %2 = abele.mul %x, %0 : !t
              abele.host_store @out, %2 : !t
              %3 = abele.host_load @empty : !t)",
                streams),
            absl::FailedPreconditionError("no element"));
  EXPECT_THAT(x, ElementsAre(-9));
}

TEST(Interpreter, ReportsTheFirstStrayIndexAfterTheStep) {
  Ints x{3, 12, -1};
  EXPECT_EQ(run("3xi32", x, R"(
              %0 = abele.check_index "cross_entropy: label" %x below 10 : !t loc("model.py":41:0)
              %1 = abele.check_index "later" %x below 2 : !t
              abele.assign %x = %0 : !t)"),
            absl::OutOfRangeError("cross_entropy: label 12 is outside [0, 10) (model.py:41)"));
  EXPECT_THAT(x, ElementsAre(3, 9, 0));
}

TEST(Interpreter, ReportsExhaustedMemory) {
  Ints x{0};
  EXPECT_EQ(run("i32", x, "%0 = abele.iota 0 : tensor<1000000000000000000xi32> loc(unknown)"),
            absl::ResourceExhaustedError("iota: out of memory"));
}

}  // namespace
}  // namespace abele::ir
