#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "abele/export.h"
#include "abele/kernel.h"
#include "runtime/custom/op.h"
#include "runtime/custom/registry.h"

namespace abele::runtime {

/// Calls the kernel of one op through the C ABI, from one thread at a time.
class ABELE_API CustomCaller {
 public:
  /// `op` must outlive it.
  CustomCaller(const CustomOp& op, CustomKernel kernel);
  CustomCaller(CustomCaller&&) = default;

  /// `buffers` holds the inputs, then the outputs. It allocates only to throw RuntimeError, if the
  /// kernel fails or throws.
  void operator()(std::byte* const* buffers, void* stream);

 private:
  void describe(const TensorType& type);
  void describe(const std::string& name, const CustomOp::Attribute& value);
  [[noreturn]] void report(std::string_view failure) const;

  const CustomOp& op_;
  CustomKernel kernel_;
  std::vector<AbeleBuffer> buffers_;
  std::vector<AbeleAttribute> attributes_;
  /// The attributes that are integers, converted.
  std::vector<std::vector<double>> reals_;
};

}  // namespace abele::runtime
