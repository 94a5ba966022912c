// Jacobi's method, in the order of a round-robin tournament: a round rotates n / 2 pairs of indices
// at once, and after n - 1 rounds each pair has met. The batch is the last axis, and fills the
// vectors.

#include <cstdint>
#include <limits>
#include <vector>

#include "abele/context.h"
#include "abele/ops.h"
#include "abele/subscript.h"
#include "frontend/errors.h"

namespace abele::ops {
namespace {

using Tensors = std::vector<Tensor>;
using Indices = std::vector<std::int32_t>;

/// The method converges quadratically, and seldom takes ten.
constexpr int kMaxSweeps = 30;

/// Index i meets index i + n / 2. Then all but the first move one seat on.
class Tournament {
 public:
  explicit Tournament(std::int32_t size) : size_(size), half_(size / 2) {
    for (std::int32_t seat = 0; seat < size; ++seat) {
      const std::int32_t player = comes_to(seat);
      players_.push_back(player);
      partners_.push_back((player + half_) % size);
    }
  }

  /// Takes the matrices, and their eigenvectors so far as rows.
  Tensors play_round(const Tensor& matrices, const Tensor& vectors) const {
    const Tensor across = 2 * entries(matrices, 0, half_);
    const Tensor gap = entries(matrices, half_, half_) - entries(matrices, 0, 0);
    const Tensor divisor = abs(gap) + sqrt(gap * gap + across * across);
    // That of the smaller of the two angles that clear the entry.
    const Tensor tangent =
        where(gap < 0, -across, across) / where(divisor > 0, divisor, divisor + 1);
    const Tensor cosine = 1 / sqrt(1 + tangent * tangent);
    const Tensor sine = tangent * cosine;

    const Tensor players = constant(players_);
    const Tensor partners = constant(partners_);
    const Tensor own_share = gather(concat({cosine, cosine}), players);
    const Tensor other_share = gather(concat({-sine, sine}), players);
    const auto rotate = [&](const Tensor& t, std::int64_t axis) {
      return expand_dims(own_share, 1 - axis) * gather(t, players, {axis}) +
             expand_dims(other_share, 1 - axis) * gather(t, partners, {axis});
    };
    return {rotate(rotate(matrices, 0), 1), rotate(vectors, 0)};
  }

 private:
  std::int32_t comes_to(std::int32_t seat) const {
    if (seat == 0 || half_ == 1) return seat;
    if (seat == 1) return half_;
    if (seat == size_ - 1) return half_ - 1;
    return seat < half_ ? seat - 1 : seat + 1;
  }

  /// Of each pair: the diagonal that starts at that place.
  Tensor entries(const Tensor& matrices, std::int64_t row, std::int64_t column) const {
    const std::int64_t first = row * size_ + column;
    return matrices.reshape({std::int64_t{size_} * size_, -1})
        .at({range(first, first + half_ * (size_ + 1LL), size_ + 1)});
  }

  std::int32_t size_;
  std::int32_t half_;
  Indices players_;
  Indices partners_;
};

/// Of (n, n, batch), with n even and no entry above 1.
Tensors diagonalise(const Tensor& matrices) {
  const std::int64_t size = matrices.shape().front();
  const Tournament tournament(static_cast<std::int32_t>(size));
  const Tensor is_diagonal =
      equal(arange(size).reshape({size, 1, 1}), arange(size).reshape({1, size, 1}));
  const Tensor identity = broadcast_to(cast(is_diagonal, matrices.dtype()), matrices.shape());
  const double tolerance = matrices.dtype() == float64 ? std::numeric_limits<double>::epsilon()
                                                       : std::numeric_limits<float>::epsilon();
  const auto is_unfinished = [&](const Tensors& carry) {
    // A matrix with a NaN must not end the work on the others.
    const Tensor is_large = (abs(carry[0]) > tolerance) & ~is_diagonal;
    return (max(cast(is_large, int32)) > 0) & (carry[2] < kMaxSweeps);
  };
  const auto round = [&](const Tensors& carry, const Tensors& /*xs*/) {
    return ScanResult{tournament.play_round(carry[0], carry[1])};
  };
  const auto sweep = [&](const Tensors& carry) -> Tensors {
    const Tensors next = scan(round, {carry[0], carry[1]}, {arange(size - 1)}).carry;
    return {next[0], next[1], carry[2] + 1};
  };
  const Tensors last = loop_while(is_unfinished, sweep, {matrices, identity, constant(0)});
  return {sum(last[0] * identity, {1}), last[1]};
}

}  // namespace

std::pair<Tensor, Tensor> eigh(const Tensor& t, Location where) {
  const detail::Blame blame{"eigh", where};
  const Shape shape = t.shape();
  if (t.dtype() != float32 && t.dtype() != float64) {
    blame.fail<TypeError>("expected float32 or float64, got {0}", to_string(t.dtype(), shape));
  }
  if (shape.size() < 2 || shape.back() != shape[shape.size() - 2]) {
    blame.fail<ValueError>("expected square matrices, got {0}", to_string(t.dtype(), shape));
  }
  const LocationScope own_line(where);
  const Shape of_values(shape.begin(), shape.end() - 1);
  if (t.nelms() == 0) return {init(of_values, t.dtype()), init(shape, t.dtype())};

  const std::int64_t size = shape.back();
  const Tensor given = t.reshape({-1, size, size}).transpose(Axes{1, 2, 0});
  // Scaled, no square overflows.
  const Tensor largest = max(abs(given), {{0, 1}});
  const Tensor scale = ops::where(largest > 0, largest, largest + 1);
  const Tensor scaled = given / scale;
  const Tensor symmetric = (scaled + scaled.transpose(Axes{1, 0, 2})) / 2;
  // An index that pads meets only zeros, so it is never rotated.
  const Tensors found = diagonalise(pad(symmetric, {{0, size % 2}, {0, size % 2}, {0, 0}}));

  const Tensor values = (found[0].at({range(0, size)}) * scale).T();
  const Tensor vectors = found[1].at({range(0, size), range(0, size)}).T();
  const Tensor order = argsort(values);
  return {take_along_axis(values, order).reshape(of_values),
          take_along_axis(vectors, broadcast_to(expand_dims(order, 1), vectors.shape()))
              .reshape(shape)};
}

}  // namespace abele::ops
