#include "runtime/names.h"

#include <cstddef>
#include <span>

#include "absl/strings/str_join.h"

namespace abele::detail {

std::string list_names(const std::vector<std::string>& names) {
  constexpr std::size_t kMostShown = 12;
  if (names.empty()) return "none";
  const std::span shown = std::span(names).first(std::min(names.size(), kMostShown));
  const std::string list = "'" + absl::StrJoin(shown, "', '") + "'";
  return shown.size() == names.size() ? list
                                      : join(list, " and ", names.size() - shown.size(), " more");
}

}  // namespace abele::detail
