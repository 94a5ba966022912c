#pragma once

#include <optional>
#include <string>

#include "abele/host_array.h"
#include "abele/tensor.h"
#include "frontend/errors.h"
#include "mlir/IR/BuiltinAttributes.h"

// Host data on its way into a graph.
namespace abele::detail {

/// Rank 0, in the widest dtype of the number's kind.
HostArray array_of(Number number);

/// The data of an operand that is no tensor.
HostArray array_of(const Operand& operand);

/// A conversion that the user asked for, in which floats may truncate.
HostArray converted(const Blame& blame, const HostView& data, DType dtype);

/// A conversion that is implied, and so may round but do no more. Throws TypeError if a fraction
/// meets an integer dtype, and ValueError if a number is out of range. Under popxl it is
/// `converted`.
HostArray fitted(const Blame& blame, const HostView& data, DType dtype);

/// The dtype that a variable or a constant gives to data of dtype `given`.
DType stored_dtype(const Blame& blame, DType given, const DataOptions& options);

/// Its copy of `data`, which lies in a file if there is a `folder`.
HostArray stored_copy(const Blame& blame, const HostView& data, const DataOptions& options,
                      const std::optional<std::string>& folder = {});

/// The number that fills `data`, or null if its elements differ in any bit.
mlir::TypedAttr sole_value(const HostArray& data, mlir::Type element);

}  // namespace abele::detail
