#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "abele/export.h"
#include "abele/location.h"
#include "abele/streams.h"
#include "abele/tensor.h"

namespace abele::ops {

/// The stream's next element.
ABELE_API Tensor host_load(const HostToDeviceStream& h2d_stream,
                           const std::optional<std::string>& name = {}, Location where = {});

/// Sends `t` as the stream's next element.
ABELE_API void host_store(const DeviceToHostStream& d2h_stream, const Tensor& t,
                          Location where = {});

struct InitOptions {
  std::optional<std::string> name;
  /// "zero", or "undef" if any contents will do.
  std::string init_type = "zero";
  /// For a shard, the shape of the whole.
  Shape meta_shape;
};

/// A writable tensor, made anew each time the graph runs.
ABELE_API Tensor init(const Shape& shape, DType dtype, const InitOptions& options = {},
                      Location where = {});

/// A copy of `t`.
ABELE_API Tensor identity(const Tensor& t, const std::optional<std::string>& output_name = {},
                          Location where = {});
inline Tensor rename(const Tensor& t, const std::optional<std::string>& output_name = {},
                     Location where = {}) {
  return identity(t, output_name, where);
}

// On an IPU these would move `t`. Here they are plain copies.
ABELE_API Tensor ipu_copy(const Tensor& t, std::int64_t destination,
                          std::optional<std::int64_t> source = {}, Location where = {});
ABELE_API Tensor io_tile_copy(const Tensor& t, Location where = {});

}  // namespace abele::ops
