#include "runtime/files/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "runtime/fail.h"
#include "runtime/files/json.h"

namespace abele::runtime {
namespace {

static_assert(std::endian::native == std::endian::little, "so is the format");

constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;
constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
/// NumPy's limit.
constexpr std::size_t kMaxRank = 64;
constexpr std::string_view kMetadataKey = "__metadata__";

struct Spelling {
  DType dtype;
  std::string_view name;
};

/// In the order of the reference writer, whose widest elements come first.
constexpr std::array kSpellings{Spelling{uint64, "U64"},
                                Spelling{int64, "I64"},
                                Spelling{float64, "F64"},
                                Spelling{float32, "F32"},
                                Spelling{uint32, "U32"},
                                Spelling{int32, "I32"},
                                Spelling{bfloat16, "BF16"},
                                Spelling{float16, "F16"},
                                Spelling{uint16, "U16"},
                                Spelling{int16, "I16"},
                                Spelling{float8_152, "F8_E5M2FNUZ"},
                                Spelling{float8_143, "F8_E4M3FNUZ"},
                                Spelling{float8_e4m3fn, "F8_E4M3"},
                                Spelling{float8_e5m2, "F8_E5M2"},
                                Spelling{int8, "I8"},
                                Spelling{uint8, "U8"},
                                Spelling{bool_, "BOOL"}};

/// What the header says of one tensor.
class Entry {
 public:
  Entry(const std::string& name, const Json& fields) : name(name) {
    if (!fields.is_object()) refuse("is not described by a JSON object");
    const Json spelt =
        fields.contains("dtype") && fields["dtype"].is_string() ? fields["dtype"] : Json();
    if (spelt.is_null()) refuse("has no dtype");
    const auto* spelling =
        std::ranges::find(kSpellings, spelt.get_ref<const std::string&>(), &Spelling::name);
    if (spelling == kSpellings.end()) refuse("has the dtype ", spelt, ", which Abele lacks");
    dtype = spelling->dtype;
    shape = numbers(fields, "shape");

    const Shape offsets = numbers(fields, "data_offsets");
    if (offsets.size() != 2) refuse("has ", offsets.size(), " data_offsets, and not 2");
    begin = offsets[0];
    end = offsets[1];
    if (end - begin != bytes()) {
      refuse("is ", to_string(dtype, shape), ", which takes ", bytes(), " bytes, but has ",
             end - begin);
    }
  }

  template <typename... Parts>
  [[noreturn]] void refuse(const Parts&... problem) const {
    fail<ValueError>("tensor '", name, "' ", problem...);
  }

  std::string name;
  DType dtype;
  Shape shape;
  std::int64_t begin;
  std::int64_t end;

 private:
  Shape numbers(const Json& fields, const char* key) const {
    const auto is_size = [](const Json& number) {
      return number.is_number_unsigned() &&
             number.get<std::uint64_t>() <= std::numeric_limits<std::int64_t>::max();
    };
    if (!fields.contains(key) || !fields[key].is_array() ||
        !std::ranges::all_of(fields[key], is_size)) {
      refuse("needs a list of sizes as its ", key);
    }
    if (fields[key].size() > kMaxRank) refuse("has more than ", kMaxRank, " numbers in its ", key);
    return fields[key].get<Shape>();
  }

  std::int64_t bytes() const {
    // Even an empty tensor has strides.
    auto product = static_cast<std::int64_t>(size_of(dtype));
    for (const std::int64_t size : shape) {
      if (size != 0 && __builtin_mul_overflow(product, size, &product))
        refuse("is too large to address");
    }
    return std::ranges::count(shape, 0) > 0 ? 0 : product;
  }
};

Metadata metadata_in(const Json& fields) {
  if (fields.is_null()) return {};
  if (!fields.is_object() || !std::ranges::all_of(fields, &Json::is_string)) {
    fail<ValueError>("its metadata does not map strings to strings");
  }
  return fields.get<Metadata>();
}

std::span<const std::byte> header_in(std::span<const std::byte> contents) {
  if (contents.size() < kLengthBytes)
    fail<ValueError>("it is cut short: it has only ", contents.size(), " bytes");
  const std::string_view text(reinterpret_cast<const char*>(contents.data()), contents.size());
  // The two things that are most often found under this name.
  if (text.starts_with("version https://git-lfs"))
    fail<ValueError>("it is a Git LFS pointer, and not the file itself");
  if (text.starts_with("PK\3\4") && text.substr(kLengthBytes, 1) != "{") {
    fail<ValueError>("it is a zip archive, such as torch.save writes");
  }

  std::uint64_t length = 0;
  std::memcpy(&length, contents.data(), kLengthBytes);
  if (length > kMaxHeaderBytes)
    fail<ValueError>("it is no safetensors file: its header claims ", length,
                     " bytes, and may have ", kMaxHeaderBytes);
  if (length > contents.size() - kLengthBytes) {
    fail<ValueError>("it is cut short, within its header of ", length, " bytes");
  }
  return contents.subspan(kLengthBytes, length);
}

const Spelling* spelling_of(DType dtype) {
  return std::ranges::find(kSpellings, dtype, &Spelling::dtype);
}

using Named = const NamedViews::value_type*;

std::string header_for(std::span<const Named> tensors, const Metadata& metadata) {
  const auto member = [](std::string_view key, const std::string& value) {
    return quote_json(key) + ":" + value;
  };
  const auto object = [](const std::vector<std::string>& members) {
    return "{" + absl::StrJoin(members, ",") + "}";
  };
  std::vector<std::string> members;
  for (const auto& [key, value] : metadata) members.push_back(member(key, quote_json(value)));
  if (!members.empty()) members = {member(kMetadataKey, object(members))};

  std::size_t offset = 0;
  for (const Named tensor : tensors) {
    const auto& [name, view] = *tensor;
    if (name == kMetadataKey) fail<ValueError>("a tensor cannot be named '", name, "'");
    if (view.shape().size() > kMaxRank)
      fail<ValueError>("tensor '", name, "' has more than ", kMaxRank, " axes");
    const Json offsets = Json::array({offset, offset + view.byte_size()});
    offset += view.byte_size();
    members.push_back(
        member(name, object({member("dtype", quote_json(spelling_of(view.dtype())->name)),
                             member("shape", Json(view.shape()).dump()),
                             member("data_offsets", offsets.dump())})));
  }
  std::string header = object(members);
  header.append(-header.size() % kLengthBytes, ' ');
  if (header.size() > kMaxHeaderBytes)
    fail<ValueError>("the names and the metadata take more than ", kMaxHeaderBytes, " bytes");
  return header;
}

}  // namespace

TensorFile parse_safetensors(std::span<const std::byte> contents) {
  const std::span<const std::byte> header = header_in(contents);
  const std::span<const std::byte> data = contents.subspan(kLengthBytes + header.size());
  TensorFile file;
  std::vector<Entry> entries;
  const Json description = parse_json_object(header, "its header");
  for (const auto& [key, fields] : description.items()) {
    if (key == kMetadataKey) {
      file.metadata = metadata_in(fields);
    } else {
      entries.emplace_back(key, fields);
    }
  }

  std::ranges::sort(entries, {},
                    [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  std::int64_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != end)
      entry.refuse("starts at byte ", entry.begin, " of the data, and not at ", end);
    end = entry.end;
    if (end > std::ssize(data))
      fail<ValueError>("it is cut short, before the end of tensor '", entry.name, "'");
    file.tensors.try_emplace(entry.name, data.data() + entry.begin, entry.dtype, entry.shape);
  }
  if (end != std::ssize(data))
    fail<ValueError>("it has ", std::ssize(data) - end, " bytes after its last tensor");
  return file;
}

void write_safetensors(const NamedViews& tensors, const Metadata& metadata,
                       absl::FunctionRef<void(std::span<const std::byte>)> write) {
  std::vector<Named> ordered;
  ordered.reserve(tensors.size());
  for (const auto& tensor : tensors) ordered.push_back(&tensor);
  std::ranges::sort(ordered, {}, [](Named tensor) {
    return std::pair(spelling_of(tensor->second.dtype()), std::string_view(tensor->first));
  });

  const std::string header = header_for(ordered, metadata);
  const std::uint64_t length = header.size();
  write(std::as_bytes(std::span(&length, 1)));
  write(std::as_bytes(std::span(header)));
  for (const Named tensor : ordered) {
    const HostView& view = tensor->second;
    const auto write_from = [&](const void* data) {
      write({static_cast<const std::byte*>(data), view.byte_size()});
    };
    write_from(view.is_contiguous() ? view.data() : HostArray(view).data());
  }
}

}  // namespace abele::runtime
