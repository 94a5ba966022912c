#include <algorithm>
#include <string>

#include "abele/profile.h"
#include "absl/strings/str_format.h"

namespace abele {
namespace {

/// In thousands of millions a second.
std::string rate(double amount, double seconds) {
  return amount > 0 && seconds > 0 ? absl::StrFormat("%.1f", amount / seconds / 1e9) : "-";
}

}  // namespace

std::string Profile::table() const {
  const auto share = [&](double part) { return seconds > 0 ? 100 * part / seconds : 0; };
  int width = 4;
  double in_rows = 0;
  for (const ProfileRow& row : rows) {
    width = std::max(width, static_cast<int>(row.name.size()));
    in_rows += row.seconds;
  }

  std::string text = absl::StrFormat("%d %s in %.3f ms, %.1f%% of it in these rows\n", runs,
                                     runs == 1 ? "run" : "runs", seconds * 1e3, share(in_rows));
  absl::StrAppendFormat(&text, "%6s %10s %8s %10s %8s %7s  %-*s  %s", "share", "total ms", "calls",
                        "us/call", "GFLOP/s", "GB/s", width, "name", "line");
  for (const ProfileRow& row : rows) {
    absl::StrAppendFormat(
        &text, "\n%5.1f%% %10.3f %8d %10.2f %8s %7s  %-*s  %s", share(row.seconds),
        row.seconds * 1e3, row.calls, row.seconds * 1e6 / static_cast<double>(row.calls),
        rate(row.flops, row.seconds), rate(row.bytes, row.seconds), width, row.name, row.location);
  }
  if (dropped_events > 0) {
    absl::StrAppendFormat(&text, "\nThe trace keeps the first %d of %d events.", events.size(),
                          std::ssize(events) + dropped_events);
  }
  return text;
}

}  // namespace abele
