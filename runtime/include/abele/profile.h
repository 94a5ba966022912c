#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "abele/export.h"

namespace abele {

struct ProfileOptions {
  /// Where to save a Chrome trace at the end.
  std::optional<std::filesystem::path> trace;
  /// Whether to write the table to the standard output at the end.
  bool print_table = true;
  /// The most events that the trace keeps, shared equally by the replicas. The table counts all.
  std::int64_t max_events = 100'000;
};

/// All calls of one kernel, library call, copy or collective from one line, on all replicas.
struct ProfileRow {
  std::string name;
  /// A kind of kernel, such as "map", or "library", "custom", "copy", "remote" or "collective".
  std::string kind;
  /// The user's "file:line", or empty.
  std::string location;
  std::int64_t calls = 0;
  /// These three are sums over the calls.
  double seconds = 0;
  double flops = 0;
  double bytes = 0;
};

struct ProfileEvent {
  /// A position in `Profile::rows`, or none for a whole run.
  std::optional<std::uint32_t> row;
  std::int64_t replica = 0;
  /// From the start of the profile.
  std::int64_t start_nanoseconds = 0;
  std::int64_t nanoseconds = 0;
};

/// Where the time of some runs went, on the replicas of this process.
struct ABELE_API Profile {
  /// The slowest first. What never ran has no row.
  std::vector<ProfileRow> rows;
  std::int64_t runs = 0;
  /// The time of the runs, summed over the replicas.
  double seconds = 0;
  std::vector<ProfileEvent> events;
  /// The events that came after `max_events`.
  std::int64_t dropped_events = 0;

  std::string table() const;
  /// Writes JSON for Perfetto or chrome://tracing. Throws RuntimeError if it cannot.
  void save_trace(const std::filesystem::path& path) const;
};

}  // namespace abele
