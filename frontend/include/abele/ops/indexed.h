#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/tensor.h"

namespace abele::ops {

// Indices are of any integer dtype. Along an axis of size n, those in [-n, 0) count from the end.
// Any other stray index, or a slice that does not fit, makes the run throw IndexError.

struct GatherOptions {
  std::int64_t axis = 0;
  /// A stray index gives zeros. Without this, a gather in a popxl Ir clamps it.
  bool zero_OOR = false;
};

/// As NumPy's `take`: the axes of `indices` replace `axis`.
ABELE_API Tensor gather(const Tensor& t, const Tensor& indices, const GatherOptions& options = {},
                        Location where = {});
/// The same. On an IPU it would lay `t` out to suit a matmul too.
ABELE_API Tensor tied_gather(const Tensor& t, const Tensor& indices,
                             const GatherOptions& options = {}, Location where = {});

struct GroupedGatherOptions {
  std::int64_t axis = 0;
  /// If above 1, it must be the size of the batch.
  std::int64_t group_size = 1;
  bool zero_OOR = false;
};

/// A `gather` for each index along axis 0 of both operands. With `axis` 0 there is no such batch.
ABELE_API Tensor groupedgather(const Tensor& t, const Tensor& indices,
                               const GroupedGatherOptions& options = {}, Location where = {});

/// result[a, j, b] = t[a, indices[a, j, b], b], where j lies along `axis`. Other axes broadcast.
ABELE_API Tensor take_along_axis(const Tensor& t, const Tensor& indices, std::int64_t axis = -1,
                                 Location where = {});

/// A copy of `t` with values[a, j, b] at [a, indices[a, j, b], b]. Of equal indices, the last wins.
ABELE_API Tensor scatter(const Tensor& t, const Tensor& indices, const Tensor& values,
                         std::int64_t axis = 0, Location where = {});

struct ScatterReduceOptions {
  /// They take part in the reduction. Without them, an element that receives nothing is 0.
  std::optional<Tensor> initial_values;
  std::int64_t axis = 0;
  /// The size of the result along `axis`, which is needed unless there are initial values.
  std::optional<std::int64_t> axis_size;
  /// Indices of rank 1 lie along `axis`, and others along the leading axes; both then broadcast.
  bool enable_index_broadcast = true;
};

/// As `scatter`, but elements of `data` that meet are combined by "sum", "min", "max" or "none".
ABELE_API Tensor scatter_reduce(const Tensor& data, const Tensor& indices,
                                const std::string& reduction, const ScatterReduceOptions& options,
                                Location where = {});

/// Adds `axis`, along which the result is `values[1]` at each index in `t`, and else `values[0]`.
/// `num_classes` is a number or a constant.
ABELE_API Tensor onehot(const Tensor& t, const Operand& num_classes, const Tensor& values,
                        std::int64_t axis, Location where = {});

/// The part of a tensor that a dynamic slice covers, given a start for each of `axes`.
struct DynamicWindow {
  Axes axes;
  Shape sizes;
  /// PopXL's promise about gradients, which are right here with or without it.
  bool no_overlap = false;
};

ABELE_API Tensor dynamic_slice(const Tensor& t, const Tensor& index, const DynamicWindow& window,
                               Location where = {});
/// `t`, with `t_update` in place of that slice.
ABELE_API Tensor dynamic_update(const Tensor& t, const Tensor& index, const Tensor& t_update,
                                const DynamicWindow& window, Location where = {});
ABELE_API Tensor dynamic_update_(const Tensor& t, const Tensor& index, const Tensor& t_update,
                                 const DynamicWindow& window, Location where = {});

}  // namespace abele::ops
