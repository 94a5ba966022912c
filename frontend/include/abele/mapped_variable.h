#pragma once

#include <functional>
#include <memory>

#include "abele/export.h"
#include "abele/host_array.h"
#include "abele/location.h"
#include "abele/tensor.h"

namespace abele {

/// A variable whose host copy is `backing` itself, such as a mapped file, for every Session. Each
/// download or write fills it and then calls `flush`, which may be empty and must not use the
/// Session. The Ir keeps `owner`, and so the memory, alive.
///
/// The data is never converted, so it is a ValueError if it is not row-major or if `options` would
/// give it another dtype. Nor has it room for `all_replicas`, unless each group is one replica.
ABELE_API Tensor mapped_variable(const MutableHostView& backing, std::shared_ptr<const void> owner,
                                 std::function<void()> flush, const VariableOptions& options = {},
                                 Location where = {});

/// The same for read-only memory, which is never flushed. A Session then downloads nothing when
/// its scope ends, and `weights_to_host` or a write to this variable is a ValueError.
ABELE_API Tensor mapped_variable(const HostView& backing, std::shared_ptr<const void> owner,
                                 std::function<void()> flush, const VariableOptions& options = {},
                                 Location where = {});

/// An ordinary variable that starts as `data` without copying it. That must be row-major, is never
/// converted or written, and must not change while the Ir keeps `owner`.
ABELE_API Tensor shared_variable(const HostView& data, std::shared_ptr<const void> owner,
                                 const VariableOptions& options = {}, Location where = {});

}  // namespace abele
