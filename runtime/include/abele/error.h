#pragma once

#include <stdexcept>

#include "abele/export.h"

namespace abele {

/// The base of every exception that Abele throws. In Python, each subclass becomes its namesake.
class ABELE_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument has a fitting type but a wrong value, such as a shape or an axis.
class ABELE_API ValueError : public Error {
 public:
  using Error::Error;
};

/// An argument has the wrong dtype, or is the wrong kind of thing.
class ABELE_API TypeError : public Error {
 public:
  using Error::Error;
};

/// An index or a label is out of range, while building or during a run.
class ABELE_API IndexError : public Error {
 public:
  using Error::Error;
};

/// The request cannot be met in the present state or on this machine.
class ABELE_API RuntimeError : public Error {
 public:
  using Error::Error;
};

/// A float8 op met a `log2_scale` outside [-32, 32) during a run.
class ABELE_API ScaleError : public RuntimeError {
 public:
  using RuntimeError::RuntimeError;
};

/// A request that PopXL reserves or refuses.
class ABELE_API NotImplementedError : public RuntimeError {
 public:
  using RuntimeError::RuntimeError;
};

/// Memory could not be allocated.
class ABELE_API MemoryError : public Error {
 public:
  using Error::Error;
};

/// What PopXL's core library would have thrown. In Python it is also `popart.popart_exception`.
class ABELE_API CoreError : public Error {
 public:
  using Error::Error;
};

/// A fault in Abele itself.
class ABELE_API InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace abele
