#include <cerrno>
#include <cstdint>
#include <fstream>
#include <map>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "abele/profile.h"
#include "absl/strings/str_format.h"
#include "runtime/fail.h"

namespace abele {
namespace {

/// A JSON string. The compiler has made `text` UTF-8.
std::string quote(std::string_view text) {
  std::string json = "\"";
  for (const unsigned char byte : text) {
    if (byte < ' ' || byte == '"' || byte == '\\') {
      absl::StrAppendFormat(&json, "\\u%04x", byte);
    } else {
      json += static_cast<char>(byte);
    }
  }
  return json + '"';
}

/// The fields that all events of a row share.
std::string fields_of(const ProfileRow& row) {
  const auto calls = static_cast<double>(row.calls);
  return absl::StrFormat(R"("name":%s,"cat":%s,"args":{"line":%s,"flops":%.0f,"bytes":%.0f})",
                         quote(row.name), quote(row.kind), quote(row.location), row.flops / calls,
                         row.bytes / calls);
}

/// The start of an event on a replica's track, after another event.
std::string event_at(std::int64_t replica, std::int64_t nanoseconds) {
  return absl::StrFormat(",\n{\"pid\":0,\"tid\":%d,\"ts\":%.3f,", replica,
                         static_cast<double>(nanoseconds) / 1e3);
}

void write_trace(const Profile& profile, std::ostream& out) {
  std::vector<std::string> fields;
  fields.reserve(profile.rows.size());
  for (const ProfileRow& row : profile.rows) fields.push_back(fields_of(row));

  out << absl::StrFormat(R"({"otherData":{"dropped_events":%d},"traceEvents":[)",
                         profile.dropped_events)
      << R"({"pid":0,"ph":"M","name":"process_name","args":{"name":"Abele"}})";
  std::map<std::int64_t, std::int64_t> track_ends;
  for (const auto& [row, replica, start, nanoseconds] : profile.events) {
    out << event_at(replica, start)
        << absl::StrFormat(R"("ph":"X","dur":%.3f,%s})", static_cast<double>(nanoseconds) / 1e3,
                           row ? fields.at(*row) : R"("name":"run","cat":"run")");
    track_ends[replica] = start + nanoseconds;
  }
  for (const auto [replica, end] : track_ends) {
    out << event_at(replica, 0)
        << absl::StrFormat(R"("ph":"M","name":"thread_name","args":{"name":"replica %d"}})",
                           replica);
    if (profile.dropped_events > 0) {
      out << event_at(replica, end) << R"("ph":"i","name":"cut short by max_events"})";
    }
  }
  out << "]}\n";
}

}  // namespace

void Profile::save_trace(const std::filesystem::path& path) const {
  std::ofstream file(path);
  write_trace(*this, file);
  if (!file.flush()) {
    fail<RuntimeError>("profile: cannot write the trace to ", path.string(), ": ",
                       std::generic_category().message(errno));
  }
}

}  // namespace abele
