#include "abele/ops/resample.h"
#include "frontend/op_builder.h"
#include "frontend/ops/widened.h"

namespace abele::ops {
namespace {

using detail::Accepts;
using detail::describe;
using detail::OpBuilder;
using ir::Comparison;
using ir::Term;

/// The pixels along one axis that each bin draws on: (boxes, bins, samples, 2 neighbours).
struct Taps {
  Term pixels;
  Term weights;
};

/// `column` is 0 for x and 1 for y. `shape` is that of the taps.
Taps taps_along(OpBuilder& b, Term boxes, std::int64_t column, std::int64_t length,
                const Shape& shape) {
  const mlir::Type real = ir::element_of(boxes);
  const auto edge = [&](std::int64_t at) {
    return b.spread(b.reshape(b.slice_axis(boxes, 1, at, 1), shape[0]), shape, {1, 2, 3});
  };
  const auto at_least = [&](Term x, double n) {
    return b.make<ir::MaxOp>(x, b.constant_like(x, n));
  };
  const auto at_most = [&](Term x, double n) {
    return b.make<ir::MinOp>(x, b.constant_like(x, n));
  };
  const auto samples = static_cast<double>(shape[2]);
  const auto end = static_cast<double>(length);

  const Term start = edge(column);
  const Term bin = at_least(edge(column + 2) - start, 1) / static_cast<double>(shape[1]);
  const Term within = (b.iota(shape, 2, real) + 0.5) / samples;
  const Term x = start + bin * (b.iota(shape, 1, real) + within);
  const Term not_before = b.compare(Comparison::ge, x, -1);
  const Term is_near = b.make<ir::AndOp>(not_before, b.compare(Comparison::le, x, end));

  const Term inside = at_most(at_least(x, 0), end - 1);
  const Term below = b.convert(inside, b.getI64Type());
  const Term fraction = inside - b.convert(below, real);
  const Term neighbour = b.iota(shape, 3, b.getI64Type());
  const Term is_above = b.compare(Comparison::eq, neighbour, 1);
  const Term weights = b.select(is_above, fraction, 1.0 - fraction);
  return {at_most(below + neighbour, end - 1), b.mask(is_near, weights / samples)};
}

}  // namespace

Tensor roi_align(const Tensor& t, const Tensor& rois, const Tensor& batch_index,
                 const std::vector<std::int64_t>& output_size, double spatial_scale,
                 std::int64_t sampling_ratio, Location where) {
  OpBuilder b("roi_align", where);
  const Term input = detail::use_real(b, t);
  const Term corners = detail::use_real(b, rois);
  const Term owners = b.use(batch_index, Accepts::integers);
  if (t.rank() != 4 || t.nelms() == 0) {
    b.reject<ValueError>("expected (batch, channels, height, width) with no size 0, got {0}",
                         describe(input));
  }
  if (batch_index.rank() != 1 || rois.shape() != Shape{batch_index.nelms(), 4}) {
    b.reject<ValueError>("rois must be (boxes, 4) and batch_index (boxes), got {0} and {1}",
                         describe(corners), describe(owners));
  }
  if (output_size.size() != 2 || output_size[0] < 1 || output_size[1] < 1) {
    b.fail<ValueError>("output_size must be two positive sizes, got {0}", to_string(output_size));
  }
  if (sampling_ratio < 1) {
    b.fail<ValueError>("sampling_ratio must be positive, got {0}", sampling_ratio);
  }
  const std::int64_t batch = t.shape()[0];
  const std::int64_t channels = t.shape()[1];
  const std::int64_t height = t.shape()[2];
  const std::int64_t width = t.shape()[3];
  const std::int64_t count = batch_index.nelms();
  const Shape all{count, output_size[0], sampling_ratio, 2, output_size[1], sampling_ratio,
                  2,     channels};
  const llvm::ArrayRef<std::int64_t> grid = b.type(all, int64).getShape().drop_back();

  const Term image = detail::floating(input);
  const Term boxes = detail::typed_as(corners, image) * spatial_scale;
  const Taps y = taps_along(b, boxes, 1, height, {count, output_size[0], sampling_ratio, 2});
  const Taps x = taps_along(b, boxes, 0, width, {count, output_size[1], sampling_ratio, 2});
  const auto down = [&](Term value) { return b.spread(value, grid, {4, 5, 6}); };
  const auto across = [&](Term value) { return b.spread(value, grid, {1, 2, 3}); };

  const Term owner =
      b.convert(b.make<ir::CheckIndexOp>(owners, batch, std::string("roi_align: batch index")),
                b.getI64Type());
  const Term top = b.spread(owner, grid, {1, 2, 3, 4, 5, 6}) * static_cast<double>(height);
  const Term row = (top + down(y.pixels)) * static_cast<double>(width);
  // With the channels last, each tap reads one run of memory.
  const Term table =
      b.reshape(b.transpose(image, {0, 2, 3, 1}), {batch * height * width, channels});
  const Term values = b.take(table, row + across(x.pixels), 0);
  const Term row_weights = down(y.weights);
  const Term terms = values * b.spread(row_weights * across(x.weights), all, 7);
  const Term bins = b.reduce(ir::Reduction::sum, terms, {2, 3, 5, 6});
  return b.finish(detail::typed_as(b.transpose(bins, {0, 3, 1, 2}), input));
}

}  // namespace abele::ops
