#include "frontend/train/log_folder.h"

#include <algorithm>
#include <span>
#include <string>
#include <system_error>

#include "frontend/train/json_values.h"
#include "runtime/files/draft_file.h"
#include "runtime/parse_number.h"

namespace abele::train::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kVersionPrefix = "version_";

/// Whether it is new.
bool make_folder(const fs::path& folder) {
  std::error_code error;
  const bool is_new = fs::create_directories(folder, error);
  if (error) fail<RuntimeError>("cannot make the folder ", folder.string(), ": ", error.message());
  return is_new;
}

std::int64_t next_version(const fs::path& parent) {
  std::int64_t next = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(parent)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kVersionPrefix) || !entry.is_directory()) continue;
    if (const auto number =
            runtime::parse_number<std::uint32_t>(name.substr(kVersionPrefix.size()))) {
      next = std::max(next, std::int64_t{*number} + 1);
    }
  }
  return next;
}

/// A JSON string is one in YAML too, apart from some characters that YAML wants escaped.
std::string yaml_of(const std::string& text) {
  std::string quoted = "\"";
  const std::string json = to_text(text);
  for (std::size_t i = 1; i < json.size(); ++i) {
    const auto byte = static_cast<unsigned char>(json[i]);
    const bool is_control = byte == 0xC2 && static_cast<unsigned char>(json[i + 1]) < 0xA0;
    if (byte == 0x7F || is_control) {
      quoted +=
          join("\\x", std::hex, int{static_cast<unsigned char>(json[i += is_control ? 1 : 0])});
    } else {
      quoted += json[i];
    }
  }
  return quoted;
}

std::string yaml_of(bool value) { return value ? "true" : "false"; }

std::string yaml_of(std::int64_t value) { return std::to_string(value); }

std::string yaml_of(double value) {
  if (std::isnan(value)) return ".nan";
  if (std::isinf(value)) return value > 0 ? ".inf" : "-.inf";
  // To YAML 1.1, a number without a point is no float.
  std::string text = float_text(value);
  return text.find('.') == std::string::npos ? text.insert(text.find('e'), ".0") : text;
}

}  // namespace

fs::path claim_log_folder(const TensorBoardLogger& logger, const fs::path& default_root) {
  const fs::path parent =
      fs::absolute(logger.save_dir.value_or(default_root) / "." / logger.name).lexically_normal();
  make_folder(parent);
  const auto numbered = [&](std::int64_t number) { return parent / join(kVersionPrefix, number); };
  if (std::holds_alternative<std::monostate>(logger.version)) {
    std::int64_t number = next_version(parent);
    while (fs::exists(numbered(number)) || !make_folder(numbered(number))) ++number;
    return numbered(number);
  }
  const auto* text = std::get_if<std::string>(&logger.version);
  const fs::path folder =
      text != nullptr ? parent / *text : numbered(std::get<std::int64_t>(logger.version));
  make_folder(folder);
  return folder;
}

void write_hyperparameters(const fs::path& path, const Hyperparameters& hyperparameters) {
  std::string text = hyperparameters.empty() ? "{}\n" : "";
  for (const auto& [name, value] : hyperparameters) {
    text += join(yaml_of(name), ": ",
                 std::visit([](const auto& plain) { return yaml_of(plain); }, value), "\n");
  }
  runtime::DraftFile file(path);
  file.write(std::as_bytes(std::span(text)));
  file.finish();
  file.publish();
}

}  // namespace abele::train::detail
