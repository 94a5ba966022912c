#pragma once

#include <cstddef>
#include <string_view>

#include "abele/export.h"
#include "abele/host_array.h"
#include "abele/number.h"
#include "runtime/session/manifest.h"
#include "runtime/session/weights.h"

// The checks on new values for variables.
namespace abele::detail {

inline constexpr std::string_view kWriteVariable = "write_variable_data";

/// Throws unless `variable` can be given a value for each of its groups.
ABELE_API void require_writable(const Manifest::Data& variable);

/// A copy of such a value, ready for `SessionState::write`.
ABELE_API Weights::Write prepare_write(const Manifest& manifest, std::size_t position,
                                       const HostView& data);
/// The same for a value in the form in which the variable is read. `caller` starts the message of
/// an error.
Weights::Write prepare_restore(const Manifest& manifest, std::size_t position, const HostView& data,
                               std::string_view caller);

/// Rounds on the way to a float, but gives any other dtype only a value that it holds exactly.
ABELE_API HostArray number_for(const Manifest::Data& variable, Number number);

}  // namespace abele::detail
