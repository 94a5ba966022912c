#pragma once

#include <functional>
#include <optional>
#include <string>

#include "abele/export.h"
#include "abele/handle.h"
#include "abele/location.h"
#include "abele/tensor.h"

namespace abele {

/// Carries tensors between the host and the device. It belongs to the Ir and works in any graph.
class ABELE_API Stream {
 public:
  explicit Stream(const detail::Handle& handle) : handle_(handle) {}

  /// Unique in the Ir.
  std::string name() const;
  TensorSpec spec() const;
  Shape shape() const { return spec().shape; }
  DType dtype() const { return spec().dtype; }

  bool operator==(const Stream&) const = default;
  const detail::Handle& handle() const { return handle_; }

 private:
  detail::Handle handle_;
};

class HostToDeviceStream : public Stream {
 public:
  using Stream::Stream;
};

class DeviceToHostStream : public Stream {
 public:
  using Stream::Stream;
};

/// Unnamed streams are numbered. A name that is taken is a ValueError.
ABELE_API HostToDeviceStream h2d_stream(const Shape& shape, DType dtype,
                                        const std::optional<std::string>& name = {},
                                        Location where = {});
ABELE_API DeviceToHostStream d2h_stream(const Shape& shape, DType dtype,
                                        const std::optional<std::string>& name = {},
                                        Location where = {});

}  // namespace abele

template <>
struct std::hash<abele::HostToDeviceStream> : abele::detail::HandleHash {};
template <>
struct std::hash<abele::DeviceToHostStream> : abele::detail::HandleHash {};
