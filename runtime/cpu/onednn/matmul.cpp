// The only code that calls oneDNN. It builds against versions 2.6 and 3.

#include <unordered_map>

#include <oneapi/dnnl/dnnl.hpp>

#include "runtime/cpu/matmul_plugin.h"

namespace abele::runtime::cpu {
namespace {

dnnl::memory::desc matrices(std::int64_t batch, std::int64_t rows, std::int64_t columns,
                            bool transposed) {
  using Tag = dnnl::memory::format_tag;
  return {{batch, rows, columns}, dnnl::memory::data_type::f32, transposed ? Tag::acb : Tag::abc};
}

dnnl::matmul::primitive_desc describe(const MatmulShape& shape, const dnnl::engine& engine) {
  const auto lhs = matrices(shape.batch, shape.m, shape.k, shape.transpose_lhs);
  const auto rhs = matrices(shape.batch, shape.k, shape.n, shape.transpose_rhs);
  const auto result = matrices(shape.batch, shape.m, shape.n, /*transposed=*/false);

  dnnl::primitive_attr attributes;
  // Otherwise an environment variable could make oneDNN round the operands to 16 bits.
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  // Otherwise a primitive is tied to the thread that made it.
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
#if DNNL_VERSION_MAJOR >= 3
  return {engine, lhs, rhs, result, attributes};
#else
  return {dnnl::matmul::desc(lhs, rhs, result), attributes, engine};
#endif
}

class OneDnnMatmul final : public PreparedMatmul {
 public:
  explicit OneDnnMatmul(const MatmulShape& shape)
      : description_(describe(shape, engine_)), primitive_(description_) {
    declare(DNNL_ARG_SRC, description_.src_desc());
    declare(DNNL_ARG_WEIGHTS, description_.weights_desc());
    declare(DNNL_ARG_DST, description_.dst_desc());
    declare(DNNL_ARG_SCRATCHPAD, description_.scratchpad_desc());
  }

  std::int64_t scratch_bytes() const override {
    return static_cast<std::int64_t>(description_.scratchpad_desc().get_size());
  }

  void run(const void* lhs, const void* rhs, void* result, void* scratch) override {
    point(DNNL_ARG_SRC, lhs);
    point(DNNL_ARG_WEIGHTS, rhs);
    point(DNNL_ARG_DST, result);
    point(DNNL_ARG_SCRATCHPAD, scratch);
    primitive_.execute(stream_, arguments_);
    stream_.wait();
  }

 private:
  void declare(int argument, const dnnl::memory::desc& layout) {
    arguments_.emplace(argument, dnnl::memory(layout, engine_, DNNL_MEMORY_NONE));
  }

  void point(int argument, const void* data) {
    arguments_.at(argument).set_data_handle(const_cast<void*>(data));
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  dnnl::matmul::primitive_desc description_;
  dnnl::matmul primitive_;
  std::unordered_map<int, dnnl::memory> arguments_;
};

}  // namespace

void abele_prepare_matmul(const MatmulShape& shape, std::unique_ptr<PreparedMatmul>& prepared) {
  prepared = std::make_unique<OneDnnMatmul>(shape);
}

}  // namespace abele::runtime::cpu
