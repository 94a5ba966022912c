#pragma once

#include <array>
#include <stdexcept>
#include <string_view>

#include <mpi.h>

#include "runtime/fail.h"

namespace abele::runtime::mpi {

/// Throws unless `code`, which the MPI function named `call` returned, means success.
inline void check(int code, std::string_view call) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  const bool known = MPI_Error_string(code, text.data(), &length) == MPI_SUCCESS;
  fail<std::runtime_error>(call, " failed: ", known ? text.data() : join("error ", code));
}

}  // namespace abele::runtime::mpi
