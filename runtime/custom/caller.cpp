#include "runtime/custom/caller.h"

#include <array>
#include <cstdint>
#include <exception>
#include <iterator>
#include <string_view>

#include "runtime/fail.h"

namespace abele::runtime {
namespace {

constexpr std::size_t kMessageCapacity = 1024;

/// Never null, which would say that the attribute is of another kind.
template <typename Number>
const Number* first_of(const std::vector<Number>& numbers) {
  static constexpr Number kNothing = 0;
  return numbers.empty() ? &kNothing : numbers.data();
}

}  // namespace

CustomCaller::CustomCaller(const CustomOp& op, CustomKernel kernel) : op_(op), kernel_(kernel) {
  for (const TensorType& input : op.inputs) describe(input);
  for (const TensorType& output : op.outputs) describe(output);
  for (const auto& [name, value] : op.attributes) describe(name, value);
}

void CustomCaller::describe(const TensorType& type) {
  buffers_.push_back({.dtype = static_cast<std::int64_t>(type.dtype),
                      .rank = std::ssize(type.shape),
                      .shape = type.shape.data(),
                      .count = element_count(type.shape)});
}

void CustomCaller::describe(const std::string& name, const CustomOp::Attribute& value) {
  AbeleAttribute& attribute = attributes_.emplace_back();
  attribute.name = name.c_str();
  attribute.count = std::visit([](const auto& items) { return std::ssize(items); }, value);
  if (const auto* integers = std::get_if<std::vector<std::int64_t>>(&value)) {
    attribute.integers = first_of(*integers);
    attribute.reals = first_of(reals_.emplace_back(integers->begin(), integers->end()));
  } else if (const auto* reals = std::get_if<std::vector<double>>(&value)) {
    attribute.reals = first_of(*reals);
  } else {
    attribute.text = std::get<std::string>(value).c_str();
  }
}

void CustomCaller::operator()(std::byte* const* buffers, void* stream) {
  for (AbeleBuffer& buffer : buffers_) buffer.data = *buffers++;
  // One byte more than the kernel is told of, so that the text ends whatever it writes.
  std::array<char, kMessageCapacity + 1> message{};
  const AbeleCall call{.abi_version = ABELE_KERNEL_ABI_VERSION,
                       .inputs = buffers_.data(),
                       .input_count = std::ssize(op_.inputs),
                       .outputs = buffers_.data() + op_.inputs.size(),
                       .output_count = std::ssize(op_.outputs),
                       .attributes = attributes_.data(),
                       .attribute_count = std::ssize(attributes_),
                       .stream = stream,
                       .user_data = kernel_.user_data,
                       .message = message.data(),
                       .message_capacity = kMessageCapacity};
  int status = 0;
  try {
    status = kernel_.function(&call);
  } catch (const std::exception& error) {
    report(join(": ", error.what()));
  }
  if (status == 0) return;
  const std::string_view reason = message.data();
  report(reason.empty() ? join(" with status ", status) : join(": ", reason));
}

void CustomCaller::report(std::string_view failure) const {
  fail<RuntimeError>("custom_call: the kernel '", op_.kernel, "' failed", failure,
                     At{op_.location});
}

}  // namespace abele::runtime
