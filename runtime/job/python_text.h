#pragma once

#include <string>

#include "runtime/files/json.h"

// The contract was written in Python, and programs expect values in Python's notations.
namespace abele::job {

using runtime::Json;

/// What a string holds as JSON, if it does, and otherwise the value as it is.
Json decoded(const Json& value);

/// As `print` shows it. But null is empty, and an object is "a=1,b=2".
std::string argument_text(const Json& value);

/// A string as it is, null as nothing, and the rest as compact JSON in ASCII.
std::string variable_text(const Json& value);

}  // namespace abele::job
