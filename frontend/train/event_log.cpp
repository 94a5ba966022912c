#include "frontend/train/event_log.h"

#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <chrono>
#include <climits>
#include <string_view>
#include <system_error>

#include <unistd.h>

#include "absl/strings/str_format.h"
#include "frontend/train/event.pb.h"
#include "runtime/fail.h"

namespace abele::train::detail {
namespace {

/// CRC-32C, in the masked form of TensorFlow's records. They are short, so it needs no table.
std::uint32_t masked_crc(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < CHAR_BIT; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82F63B78);
  }
  return std::rotr(~crc, 15) + 0xA282EAD8;
}

template <typename Word>
std::string bytes_of(Word word) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&word), sizeof(word)};
}

std::string record_of(const tensorboard::Event& event) {
  const std::string payload = event.SerializeAsString();
  const std::string length = bytes_of<std::uint64_t>(payload.size());
  return length + bytes_of(masked_crc(length)) + payload + bytes_of(masked_crc(payload));
}

double now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string new_file_name() {
  static std::atomic<int> files = 0;
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  return absl::StrFormat("events.out.tfevents.%010d.%s.%d.%d", static_cast<std::int64_t>(now()),
                         host.data(), getpid(), files++);
}

}  // namespace

std::string event_record(double wall_time, std::int64_t step, const Metrics& scalars) {
  tensorboard::Event event;
  event.set_wall_time(wall_time);
  event.set_step(step);
  for (const auto& [name, scalar] : scalars) {
    tensorboard::Summary::Value& value = *event.mutable_summary()->add_value();
    value.set_tag(name);
    value.set_simple_value(static_cast<float>(scalar));
  }
  return record_of(event);
}

EventLog::EventLog(const std::filesystem::path& folder)
    : path_(folder / new_file_name()), file_(path_, std::ios::binary) {
  tensorboard::Event event;
  event.set_wall_time(now());
  event.set_file_version("brain.Event:2");
  write(record_of(event));
}

void EventLog::add(std::int64_t step, const Metrics& scalars) {
  if (!scalars.empty()) write(event_record(now(), step, scalars));
}

void EventLog::write(const std::string& record) {
  if (file_ << record << std::flush) return;
  const std::string reason = std::generic_category().message(errno);
  fail<RuntimeError>("cannot write ", path_.string(), ": ", reason);
}

}  // namespace abele::train::detail
