#pragma once

#include <string>

#include "abele/export.h"
#include "runtime/executable.h"

namespace abele::runtime {

/// Lists the work of each program and function in order, with what each kernel fused and why
/// fusion stopped there.
ABELE_API std::string explain(const Executable& executable);

}  // namespace abele::runtime
