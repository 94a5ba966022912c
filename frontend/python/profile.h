#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include <pybind11/pybind11.h>

#include "abele/session_base.h"
#include "frontend/python/identity.h"

namespace abele::python {

/// What `session.profile()` gives: a `with` block, and afterwards its result.
class ProfileBlock {
 public:
  ProfileBlock(const SessionBase& session, const ProfileOptions& options)
      : session_(session), options_(options) {}
  ProfileBlock(const ProfileBlock&) = delete;
  ProfileBlock& operator=(const ProfileBlock&) = delete;
  ~ProfileBlock();

  void enter();
  void exit(bool failed);
  Profile result() const;

 private:
  /// Guards all below. It is taken without the GIL, as the Session's locks are.
  mutable std::mutex mutex_;
  /// Until the block is entered.
  std::optional<SessionBase> session_;
  ProfileOptions options_;
  /// While it is open.
  std::unique_ptr<ProfileScope> scope_;
  Profile result_;
};

void bind_profile(pybind11::module_& core);

}  // namespace abele::python

template <>
struct pybind11::detail::type_caster<abele::python::ProfileBlock>
    : abele::python::CheckedCaster<abele::python::ProfileBlock> {};
