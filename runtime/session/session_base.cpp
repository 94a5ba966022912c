#include "abele/session_base.h"

#include "abele/outputs.h"
#include "runtime/explain.h"
#include "runtime/fail.h"
#include "runtime/session/bound_run.h"
#include "runtime/session/called_at.h"
#include "runtime/session/saving.h"
#include "runtime/session/state.h"

namespace abele {

using detail::called_at;

void detail::fail_for_unused(const std::string& stream) {
  fail<ValueError>("Outputs: the program does not use stream '", stream, "'");
}

void Step::run(const StopCondition& stop, Location where) const {
  called_at(where, [&] { run_->run(stop); });
}

SessionScope SessionBase::enter(Location where) const { return SessionScope(*this, where); }

bool SessionBase::is_attached() const { return context_->state().is_attached(); }

void SessionBase::weights_from_host(Location where) const {
  called_at(where, [&] { context_->state().upload(); });
}

void SessionBase::weights_to_host(const StopCondition& stop, Location where) const {
  called_at(where, [&] { context_->state().download(stop); });
}

void SessionBase::save(const std::filesystem::path& path, const SaveOptions& options,
                       Location where) const {
  called_at(where, [&] { detail::save_export(context_->state(), path, options); });
}

void SessionBase::save_variables(const std::filesystem::path& path, const SaveOptions& options,
                                 Location where) const {
  called_at(where, [&] { detail::save_variables(context_->state(), path, options); });
}

void SessionBase::load_variables(const std::filesystem::path& path,
                                 const LoadVariablesOptions& options, Location where) const {
  called_at(where, [&] { detail::load_variables(context_->state(), path, options); });
}

SessionStats SessionBase::stats() const { return context_->state().stats(*context_); }

ProfileScope SessionBase::profile(const ProfileOptions& options, Location where) const {
  return ProfileScope(*this, options, where);
}

std::string SessionBase::explain(Location where) const {
  return called_at(
      where, [&] { return runtime::explain(context_->state().compiled("explain").executable); });
}

}  // namespace abele
