#include "runtime/job/channel.h"

#include <cstdint>
#include <string_view>

#include <nlohmann/json.hpp>
#include <sys/socket.h>
#include <sys/un.h>

namespace abele::job {
namespace {

using Json = nlohmann::json;

Descriptor new_socket() {
  return Descriptor(checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
}

int with_address(decltype(&connect) action, const Descriptor& socket, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return action(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

Descriptor unless_stranger(Descriptor socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  const bool is_known = getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
  return is_known && peer.uid == geteuid() ? std::move(socket) : Descriptor();
}

/// As MessagePack, which unlike JSON carries any bytes, after its length.
void send_message(const Descriptor& socket, const Json& message) {
  const std::vector<std::uint8_t> body = Json::to_msgpack(message);
  const std::size_t size = body.size();
  std::string bytes(reinterpret_cast<const char*>(&size), sizeof size);
  bytes.append(body.begin(), body.end());
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t sent = send(socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0) return;
    rest.remove_prefix(sent);
  }
}

bool receive_bytes(const Descriptor& socket, void* place, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t received = recv(socket.get(), static_cast<char*>(place) + done, size - done, 0);
    if (received <= 0) return false;
    done += received;
  }
  return true;
}

std::optional<Json> receive_message(const Descriptor& socket) {
  std::size_t size = 0;
  if (!receive_bytes(socket, &size, sizeof size)) return std::nullopt;
  std::vector<std::uint8_t> body(size);
  if (!receive_bytes(socket, body.data(), size)) return std::nullopt;
  return std::make_optional(Json::from_msgpack(body));
}

}  // namespace

Descriptor listen_at(const std::string& name) {
  Descriptor listener = new_socket();
  checked(with_address(bind, listener, name),
          "start, as a job and a host of the same names run here");
  checked(listen(listener.get(), SOMAXCONN), "wait for the ranks");
  return listener;
}

Descriptor accept_at(const Descriptor& listener) {
  return unless_stranger(Descriptor(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)));
}

Descriptor connect_to(const std::string& name) {
  Descriptor socket = new_socket();
  return with_address(connect, socket, name) == 0 ? unless_stranger(std::move(socket))
                                                  : Descriptor();
}

void send_command(const Descriptor& socket, const Command& command) {
  send_message(socket, Json::array({command.words, command.variables, command.folder.string()}));
}

std::optional<Command> receive_command(const Descriptor& socket) {
  const std::optional<Json> parts = receive_message(socket);
  if (!parts) return std::nullopt;
  return Command{parts->at(0).get<Words>(), parts->at(1).get<Variables>(),
                 parts->at(2).get<std::string>()};
}

void send_report(const Descriptor& socket, const Report& report) {
  const auto& [result, is_aborted, daemon] = report;
  send_message(socket, Json::array({result.status, result.errors, is_aborted, daemon}));
}

std::optional<Report> receive_report(const Descriptor& socket) {
  const std::optional<Json> parts = receive_message(socket);
  if (!parts) return std::nullopt;
  return Report{{parts->at(0), parts->at(1)}, parts->at(2), parts->at(3)};
}

}  // namespace abele::job
