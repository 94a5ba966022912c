// The only code that calls oneDNN. It builds against versions 2.6 and 3.

#include "runtime/cpu/plugin.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <unordered_map>
#include <variant>
#include <vector>

#include <oneapi/dnnl/dnnl.hpp>

#include "runtime/device.h"
#include "runtime/format/kernel_abi.h"

namespace abele::runtime::cpu {
namespace {

using Dims = dnnl::memory::dims;
using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;

constexpr auto kFloat = dnnl::memory::data_type::f32;

/// An operand or the result, as the runtime holds it.
struct Argument {
  int role;
  Layout layout;
};

/// A primitive with its lhs, rhs and result.
struct Recipe {
  dnnl::primitive_desc primitive;
  std::array<Argument, 3> arguments;
};

dnnl::primitive_attr common_attributes() {
  dnnl::primitive_attr attributes;
  // Otherwise an environment variable could make oneDNN round the operands to 16 bits.
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  // Otherwise a primitive is tied to the thread that made it.
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

/// Not the matmul primitive, which in version 2.6 has half the speed on large products with
/// AVX-512.
class Gemm final : public PreparedCall {
 public:
  explicit Gemm(const MatmulShape& shape) : shape_(shape) {}

  std::int64_t scratch_bytes() const override { return 0; }

  void run(const void* lhs, const void* rhs, void* result, std::byte* /*scratch*/) override {
    const auto [batch, m, n, k, transpose_lhs, transpose_rhs] = shape_;
    for (std::int64_t i = 0; i < batch; ++i) {
      dnnl::error::wrap_c_api(
          dnnl_sgemm(transpose_lhs ? 'T' : 'N', transpose_rhs ? 'T' : 'N', m, n, k, /*alpha=*/1,
                     static_cast<const float*>(lhs) + i * m * k, transpose_lhs ? m : k,
                     static_cast<const float*>(rhs) + i * k * n, transpose_rhs ? k : n, /*beta=*/0,
                     static_cast<float*>(result) + i * m * n, n),
          "sgemm failed");
    }
  }

 private:
  MatmulShape shape_;
};

/// A convolution in oneDNN's terms.
class Geometry {
 public:
  explicit Geometry(const ConvolutionShape& shape)
      : x(shape.input),
        w(shape.weights),
        y(shape.output),
        strides_(shape.strides),
        pad_low_(shape.pad_low) {
    for (std::size_t i = 0; i < strides_.size(); ++i) {
      const std::int64_t span =
          (y[i + 2] - 1) * strides_[i] + (w[i + 2] - 1) * shape.dilations[i] + 1;
      pad_high_.push_back(std::max<std::int64_t>(span - pad_low_[i] - x[i + 2], 0));
      gaps_.push_back(shape.dilations[i] - 1);
    }
    if (shape.groups > 1) {
      w.front() /= shape.groups;
      w.insert(w.begin(), shape.groups);
    }
  }

  dnnl::convolution_forward::primitive_desc forward(const dnnl::engine& engine,
                                                    dnnl::prop_kind purpose) const {
#if DNNL_VERSION_MAJOR >= 3
    return {engine,
            purpose,
            kDirect,
            any(x),
            any(w),
            any(y),
            strides_,
            gaps_,
            pad_low_,
            pad_high_,
            common_attributes()};
#else
    return {{purpose, kDirect, any(x), any(w), any(y), strides_, gaps_, pad_low_, pad_high_},
            common_attributes(),
            engine};
#endif
  }

  template <typename Gradient>
  typename Gradient::primitive_desc backward(const dnnl::engine& engine) const {
    const auto hint = forward(engine, dnnl::prop_kind::forward_training);
#if DNNL_VERSION_MAJOR >= 3
    return {engine,
            kDirect,
            any(x),
            any(w),
            any(y),
            strides_,
            gaps_,
            pad_low_,
            pad_high_,
            hint,
            common_attributes()};
#else
    return {{kDirect, any(x), any(w), any(y), strides_, gaps_, pad_low_, pad_high_},
            common_attributes(),
            engine,
            hint};
#endif
  }

  Dims x;
  Dims w;
  Dims y;

 private:
  /// Winograd's method loses accuracy, and spreads a NaN beyond its windows.
  static constexpr auto kDirect = dnnl::algorithm::convolution_direct;

  static Layout any(const Dims& sizes) { return {sizes, kFloat, Tag::any}; }

  Dims strides_;
  Dims gaps_;
  Dims pad_low_;
  Dims pad_high_;
};

Layout row_major(const Dims& sizes) {
  constexpr std::array kByRank{Tag::abc, Tag::abcd, Tag::abcde, Tag::abcdef};
  return {sizes, kFloat, kByRank.at(sizes.size() - 3)};
}

Recipe describe(const ConvolutionShape& shape, const dnnl::engine& engine) {
  const Geometry geometry(shape);
  const Layout x = row_major(geometry.x);
  const Layout w = row_major(geometry.w);
  const Layout y = row_major(geometry.y);
  if (shape.result == ConvolutionShape::Result::input) {
    return {geometry.backward<dnnl::convolution_backward_data>(engine),
            {{{DNNL_ARG_DIFF_DST, y}, {DNNL_ARG_WEIGHTS, w}, {DNNL_ARG_DIFF_SRC, x}}}};
  }
  if (shape.result == ConvolutionShape::Result::weights) {
    return {geometry.backward<dnnl::convolution_backward_weights>(engine),
            {{{DNNL_ARG_SRC, x}, {DNNL_ARG_DIFF_DST, y}, {DNNL_ARG_DIFF_WEIGHTS, w}}}};
  }
  return {geometry.forward(engine, dnnl::prop_kind::forward_inference),
          {{{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, w}, {DNNL_ARG_DST, y}}}};
}

/// A primitive whose arguments are pointed at new memory for each run.
class Step {
 public:
  Step(const dnnl::primitive_desc_base& description, const std::vector<int>& roles)
      : primitive_(description.get()) {
    for (const int role : roles) declare(description, role);
    declare(description, DNNL_ARG_SCRATCHPAD);
  }

  Layout layout(int role) const { return arguments_.at(role).get_desc(); }
  std::int64_t bytes(int role) const { return static_cast<std::int64_t>(layout(role).get_size()); }

  void point(int role, const void* data) {
    arguments_.at(role).set_data_handle(const_cast<void*>(data));
  }

  void run(const dnnl::stream& stream, void* scratchpad) {
    point(DNNL_ARG_SCRATCHPAD, scratchpad);
    primitive_.execute(stream, arguments_);
  }

 private:
  void declare(const dnnl::primitive_desc_base& description, int role) {
    arguments_.emplace(role, dnnl::memory(description.query_md(dnnl::query::exec_arg_md, role),
                                          description.get_engine(), DNNL_MEMORY_NONE));
  }

  dnnl::primitive primitive_;
  std::unordered_map<int, dnnl::memory> arguments_;
};

/// The scratch memory holds the arguments that oneDNN wants in another layout, then its scratchpad.
class OneDnnCall final : public PreparedCall {
 public:
  OneDnnCall(const dnnl::engine& engine, const Recipe& recipe)
      : engine_(engine),
        stream_(engine),
        main_(recipe.primitive,
              {recipe.arguments[0].role, recipe.arguments[1].role, recipe.arguments[2].role}),
        scratchpad_bytes_(main_.bytes(DNNL_ARG_SCRATCHPAD)) {
    lhs_ = add_port(recipe.arguments[0], /*is_result=*/false);
    rhs_ = add_port(recipe.arguments[1], /*is_result=*/false);
    result_ = add_port(recipe.arguments[2], /*is_result=*/true);
  }

  std::int64_t scratch_bytes() const override { return staged_bytes_ + scratchpad_bytes_; }

  void run(const void* lhs, const void* rhs, void* result, std::byte* scratch) override {
    std::byte* const scratchpad = scratch + staged_bytes_;
    const auto reorder = [&](Port& port, const void* from, const void* to) {
      if (!port.reorder) return;
      port.reorder->point(DNNL_ARG_FROM, from);
      port.reorder->point(DNNL_ARG_TO, to);
      port.reorder->run(stream_, scratchpad);
    };
    const auto attach = [&](const Port& port, const void* data) {
      const void* seen = port.reorder ? scratch + port.offset : data;
      main_.point(port.role, seen);
      return seen;
    };
    reorder(lhs_, lhs, attach(lhs_, lhs));
    reorder(rhs_, rhs, attach(rhs_, rhs));
    const void* computed = attach(result_, result);
    main_.run(stream_, scratchpad);
    reorder(result_, computed, result);
    stream_.wait();
  }

 private:
  struct Port {
    int role = 0;
    /// Between the runtime's layout and oneDNN's, which lies at `offset`, unless they are the same.
    std::optional<Step> reorder;
    std::int64_t offset = 0;
  };

  Port add_port(const Argument& argument, bool is_result) {
    const Layout wanted = main_.layout(argument.role);
    if (wanted == argument.layout) return {argument.role};
    const dnnl::reorder::primitive_desc description(engine_, is_result ? wanted : argument.layout,
                                                    engine_, is_result ? argument.layout : wanted,
                                                    common_attributes());
    Port port{argument.role, Step(description, {DNNL_ARG_FROM, DNNL_ARG_TO}), staged_bytes_};
    staged_bytes_ += round_up(main_.bytes(argument.role), abi::kAlignment);
    scratchpad_bytes_ = std::max(scratchpad_bytes_, port.reorder->bytes(DNNL_ARG_SCRATCHPAD));
    return port;
  }

  dnnl::engine engine_;
  dnnl::stream stream_;
  Step main_;
  std::int64_t scratchpad_bytes_;
  std::int64_t staged_bytes_ = 0;
  Port lhs_;
  Port rhs_;
  Port result_;
};

}  // namespace

void abele_prepare_call(const LibraryShape& shape, std::unique_ptr<PreparedCall>& prepared) {
  if (const auto* matmul = std::get_if<MatmulShape>(&shape)) {
    prepared = std::make_unique<Gemm>(*matmul);
    return;
  }
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  prepared =
      std::make_unique<OneDnnCall>(engine, describe(std::get<ConvolutionShape>(shape), engine));
}

}  // namespace abele::runtime::cpu
