#include <exception>
#include <iostream>
#include <utility>

#include "abele/session_base.h"
#include "runtime/session/called_at.h"
#include "runtime/session/state.h"

namespace abele {

SessionScope::SessionScope(const SessionBase& session, Location where)
    : context_(session.context_), exceptions_at_entry_(std::uncaught_exceptions()) {
  detail::called_at(where, [&] { context_->state().enter_scope(); });
}

SessionScope::~SessionScope() noexcept(false) {
  exit(/*failed=*/std::uncaught_exceptions() > exceptions_at_entry_);
}

void SessionScope::exit(bool failed, const StopCondition& stop) {
  if (const auto context = std::exchange(context_, nullptr)) {
    context->state().exit_scope(failed, stop);
  }
}

ProfileScope::ProfileScope(const SessionBase& session, const ProfileOptions& options,
                           Location where)
    : context_(session.context_),
      options_(options),
      exceptions_at_entry_(std::uncaught_exceptions()) {
  detail::called_at(where, [&] { context_->state().start_profile(*context_, options.max_events); });
}

ProfileScope::~ProfileScope() noexcept(false) {
  exit(/*failed=*/std::uncaught_exceptions() > exceptions_at_entry_);
}

Profile ProfileScope::result() const {
  return context_ ? context_->state().read_profile(*context_) : result_;
}

void ProfileScope::exit(bool failed) {
  if (!context_) return;
  result_ = context_->state().stop_profile(*context_);
  context_.reset();
  if (failed) return;
  if (options_.print_table) std::cout << result_.table() << '\n' << std::flush;
  if (options_.trace) result_.save_trace(*options_.trace);
}

}  // namespace abele
