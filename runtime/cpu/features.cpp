#include "runtime/cpu/features.h"

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "runtime/fail.h"

namespace abele::runtime::cpu {
namespace {

#if defined(__x86_64__)
constexpr std::string_view kArchitecture = "x86_64";

bool has_feature(std::string_view name) {
// The builtin takes only a literal.
#define ABELE_FEATURE(literal) {literal, __builtin_cpu_supports(literal) != 0}
  static const std::map<std::string_view, bool> features = {
      ABELE_FEATURE("sse4.2"),   ABELE_FEATURE("popcnt"),   ABELE_FEATURE("avx"),
      ABELE_FEATURE("avx2"),     ABELE_FEATURE("fma"),      ABELE_FEATURE("f16c"),
      ABELE_FEATURE("bmi"),      ABELE_FEATURE("bmi2"),     ABELE_FEATURE("avx512f"),
      ABELE_FEATURE("avx512bw"), ABELE_FEATURE("avx512cd"), ABELE_FEATURE("avx512dq"),
      ABELE_FEATURE("avx512vl"),
  };
#undef ABELE_FEATURE
  const auto found = features.find(name);
  return found != features.end() && found->second;
}
#elif defined(__aarch64__)
constexpr std::string_view kArchitecture = "aarch64";

bool has_feature(std::string_view name) { return name == "neon"; }
#else
#error "Abele runs on x86-64 and AArch64"
#endif

}  // namespace

void require_features(const Target& target) {
  if (target.architecture != kArchitecture) {
    fail<RuntimeError>("the program was compiled for ", target.name, " (", target.architecture,
                       "), but this CPU is ", kArchitecture);
  }
  std::vector<std::string> missing = target.features;
  std::erase_if(missing, has_feature);
  if (!missing.empty()) {
    fail<RuntimeError>("the program was compiled for ", target.name, ", but this CPU lacks ",
                       absl::StrJoin(missing, ", "), "; compile it for a lower target");
  }
}

}  // namespace abele::runtime::cpu
