#pragma once

#include "abele/error.h"
#include "abele/export.h"

namespace abele {

/// A request that PopXL reserves or refuses. In Python it becomes its namesake.
class ABELE_API NotImplementedError : public RuntimeError {
 public:
  using RuntimeError::RuntimeError;
};

}  // namespace abele
