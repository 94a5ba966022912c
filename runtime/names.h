#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "abele/export.h"
#include "runtime/fail.h"

namespace abele::detail {

/// "'a', 'b' and 3 more", for a message.
ABELE_API std::string list_names(const std::vector<std::string>& names);

/// The position of the first row with that name. The error lists the others.
template <typename Row>
std::uint32_t find_by_name(const std::vector<Row>& table, std::string_view name,
                           std::string_view kind, std::string_view caller) {
  const auto found = std::ranges::find(table, name, &Row::name);
  if (found != table.end()) return found - table.begin();
  std::vector<std::string> names;
  names.reserve(table.size());
  for (const Row& row : table) names.push_back(row.name);
  fail<ValueError>(caller, ": no ", kind, " is called '", name, "'; this Session has ",
                   list_names(names));
}

}  // namespace abele::detail
