#include "abele/ops/print.h"

#include "frontend/op_builder.h"
#include "frontend/ops/choice.h"
#include "llvm/Support/ConvertUTF.h"
#include "runtime/format/executable.pb.h"

namespace abele::ops {
namespace {

using detail::Blame;
using format::PrintStyle;

constexpr std::int64_t kMostDigits = 100;

std::int64_t count(const Blame& blame, std::string_view name, std::int64_t given) {
  if (given < 0) blame.fail<ValueError>("{0} must not be negative, got {1}", name, given);
  return given;
}

std::string character(const Blame& blame, std::string_view name, const std::string& given) {
  if (given.empty() || given.size() != llvm::getNumBytesForUTF8(given.front())) {
    blame.fail<ValueError>("{0} must be a single character, got '{1}'", name, given);
  }
  return given;
}

std::string serialised_style(const Blame& blame, const PrintOptions& options) {
  if (options.digits > kMostDigits) {
    blame.fail<ValueError>("digits must be at most {0}, got {1}", kMostDigits, options.digits);
  }
  PrintStyle style;
  style.set_summarise_threshold(count(blame, "summarise_threshold", options.summarise_threshold));
  style.set_edge_items(count(blame, "edge_items", options.edge_items));
  style.set_max_line_width(count(blame, "max_line_width", options.max_line_width));
  style.set_digits(count(blame, "digits", options.digits));
  style.set_float_format(
      detail::choose<PrintStyle::FloatFormat>(blame, "float_format", options.float_format,
                                              {{"auto", PrintStyle::AUTO},
                                               {"fixed", PrintStyle::FIXED},
                                               {"scientific", PrintStyle::SCIENTIFIC},
                                               {"none", PrintStyle::NONE}}));
  style.set_separator(character(blame, "separator", options.separator));
  style.set_open_bracket(character(blame, "open_bracket", options.open_bracket));
  style.set_close_bracket(character(blame, "close_bracket", options.close_bracket));
  return style.SerializeAsString();
}

}  // namespace

Tensor print_tensor(const Tensor& t, const PrintOptions& options, Location where) {
  detail::OpBuilder b("print_tensor", where);
  const mlir::Value value = b.use(t);
  const std::string style = serialised_style(b, options);
  const std::string title = options.title.value_or("print_" + t.name());
  if (options.print_self) ir::PrintOp::create(b, value, title, style);
  if (!options.print_gradient) return b.finish(value);
  return b.finish(b.make<ir::PrintGradientOp>(value, title + "_gradient", style));
}

}  // namespace abele::ops
