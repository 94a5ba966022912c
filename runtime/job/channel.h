#pragma once

#include <optional>
#include <string>

#include "runtime/job/descriptor.h"
#include "runtime/job/run.h"

// Between a host's launcher and its ranks, which mpirun starts from elsewhere. The sockets have
// abstract names, so they need no shared folder, and each side takes only its own user's.
namespace abele::job {

Descriptor listen_at(const std::string& name);
/// Each gives none if there is nobody on the other side, or a stranger.
Descriptor accept_at(const Descriptor& listener);
Descriptor connect_to(const std::string& name);

// Sending to one who has left does nothing, and receiving from them gives nothing.

void send_command(const Descriptor& socket, const Command& command);
std::optional<Command> receive_command(const Descriptor& socket);

/// What a rank sends when its program has ended.
struct Report {
  Result result;
  /// It was ended because another rank had failed.
  bool is_aborted = false;
  /// The process of Open MPI's that started the rank.
  pid_t daemon = 0;
};

void send_report(const Descriptor& socket, const Report& report);
std::optional<Report> receive_report(const Descriptor& socket);

}  // namespace abele::job
