#include <exception>
#include <iostream>

#include "abele/session.h"
#include "frontend/session/called_at.h"
#include "frontend/session/state.h"

namespace abele {

ProfileScope::ProfileScope(const Session& session, const ProfileOptions& options, Location where)
    : session_(session), options_(options), exceptions_at_entry_(std::uncaught_exceptions()) {
  detail::SessionContext& context = *session.context_;
  detail::called_at(where, [&] { context.state().start_profile(context, options.max_events); });
}

ProfileScope::~ProfileScope() noexcept(false) {
  exit(/*failed=*/std::uncaught_exceptions() > exceptions_at_entry_);
}

Profile ProfileScope::result() const {
  if (!session_) return result_;
  return session_->context_->state().read_profile(*session_->context_);
}

void ProfileScope::exit(bool failed) {
  if (!session_) return;
  result_ = session_->context_->state().stop_profile(*session_->context_);
  session_.reset();
  if (failed) return;
  if (options_.print_table) std::cout << result_.table() << '\n' << std::flush;
  if (options_.trace) result_.save_trace(*options_.trace);
}

}  // namespace abele
