#include "abele/nn/module.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <map>
#include <set>
#include <utility>
#include <variant>

#include <fnmatch.h>

#include "frontend/nn/checks.h"
#include "frontend/nn/module_data.h"
#include "frontend/nn/path_tree.h"
#include "frontend/nn/stored_models.h"
#include "runtime/names.h"
#include "runtime/session/called_at.h"

namespace abele::nn {

namespace {

using abele::detail::called_at;
using abele::detail::list_names;
using detail::ModuleData;

detail::Named& named(const ModuleData::Member& member) {
  if (const auto* parameter = std::get_if<Parameter>(&member)) return *parameter->data();
  return *std::get<ModuleData::Child>(member);
}

auto position_of(ModuleData& module, std::string_view name) {
  return std::ranges::find_if(module.members,
                              [&](const auto& entry) { return entry.first == name; });
}

void release(const ModuleData::Child& module, std::string_view name, detail::Named& member) {
  if (member.parent.lock() == module && member.name == name) member.parent.reset();
}

void put(const ModuleData::Child& module, const std::string& name, const ModuleData::Member& member,
         Location where) {
  detail::Call{"add", where}.require(!name.empty() && name.find('.') == std::string::npos,
                                     "a name must be some text without a dot, but is '", name, "'");
  if (const auto old = position_of(*module, name); old != module->members.end()) {
    release(module, name, named(old->second));
    old->second = member;
  } else {
    module->members.emplace_back(name, member);
  }
  if (named(member).parent.expired()) named(member) = {module, name};
}

std::vector<std::string> names_of(const auto& entries) {
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const auto& entry : entries) names.push_back(entry.first);
  return names;
}

bool is_plain_float(DType dtype) {
  return dtype == float32 || dtype == float16 || dtype == bfloat16;
}

/// The entries whose paths match. Only "*" may match none.
template <typename Entry>
std::vector<Entry> matching(const std::vector<Entry>& all, const Patterns& patterns,
                            const detail::Call& call) {
  for (const std::string& pattern : patterns) {
    const auto fits = [&](const Entry& entry) { return matches(pattern, entry.first); };
    if (pattern != "*" && std::ranges::none_of(all, fits)) {
      call.fail("'", pattern, "' matches none of ", list_names(names_of(all)));
    }
  }
  std::vector<Entry> chosen;
  std::ranges::copy_if(all, std::back_inserter(chosen), [&](const Entry& entry) {
    return std::ranges::any_of(patterns,
                               [&](const auto& pattern) { return matches(pattern, entry.first); });
  });
  return chosen;
}

void collect_modules(const std::string& path, const ModuleData::Child& module,
                     detail::NamedModules& found) {
  found.emplace_back(path, Module(module));
  for (const auto& [name, member] : module->members) {
    if (const auto* child = std::get_if<ModuleData::Child>(&member)) {
      collect_modules(path.empty() ? name : join(path, ".", name), *child, found);
    }
  }
}

/// Whether it may be stored in another dtype than the one that it was made with.
bool holds_plain_floats(const Parameter& parameter) {
  return !parameter.is_state() && is_plain_float(parameter.dtype());
}

bool are_equal(const HostView& one, const HostView& other) {
  const HostArray a(one);
  const HostArray b(other);
  return a.dtype() == b.dtype() && std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

}  // namespace

NamedParameters ModuleData::every_path(const std::string& prefix) const {
  NamedParameters found;
  for (const auto& [own_name, member] : members) {
    if (const auto* parameter = std::get_if<Parameter>(&member)) {
      found.emplace_back(prefix + own_name, *parameter);
    } else {
      std::ranges::move(std::get<Child>(member)->every_path(prefix + own_name + "."),
                        std::back_inserter(found));
    }
  }
  return found;
}

bool ModuleData::holds(const ModuleData* other) const {
  return this == other || std::ranges::any_of(members, [&](const auto& entry) {
           const auto* child = std::get_if<Child>(&entry.second);
           return child != nullptr && (*child)->holds(other);
         });
}

detail::NamedModules detail::layers_matching(const Module& root,
                                             const std::vector<ModuleData::Kind>& kinds,
                                             const Patterns& patterns, const Call& call) {
  NamedModules layers;
  collect_modules("", root.data(), layers);
  std::erase_if(layers, [&](const auto& entry) {
    return std::ranges::count(kinds, entry.second.data()->kind) == 0;
  });
  NamedModules chosen;
  std::set<const ModuleData*> seen;
  for (const auto& entry : matching(layers, patterns, call)) {
    if (seen.insert(entry.second.data().get()).second) chosen.push_back(entry);
  }
  return chosen;
}

bool matches(const std::string& pattern, const std::string& path) {
  return fnmatch(pattern.c_str(), path.c_str(), 0) == 0 ||
         fnmatch((pattern + ".*").c_str(), path.c_str(), 0) == 0;
}

Module::Module() : data_(std::make_shared<ModuleData>()) {}

Parameter Module::add(const std::string& name, const Parameter& parameter, Location where) const {
  put(data_, name, parameter, where);
  return parameter;
}

void Module::add_module(const std::string& name, const Module& child, Location where) const {
  detail::Call{"add", where}.require(!child.data_->holds(data_.get()), "as '", name,
                                     "', the module would be inside itself");
  put(data_, name, child.data_, where);
}

void Module::remove(std::string_view name) const {
  const auto found = position_of(*data_, name);
  if (found == data_->members.end()) return;
  release(data_, name, named(found->second));
  data_->members.erase(found);
}

std::optional<Parameter> Module::find(std::string_view name) const {
  const auto found = position_of(*data_, name);
  const auto* parameter =
      found != data_->members.end() ? std::get_if<Parameter>(&found->second) : nullptr;
  return parameter != nullptr ? std::optional(*parameter) : std::nullopt;
}

Parameter Module::parameter(std::string_view path, Location where) const {
  const NamedParameters all = data_->every_path();
  const auto found = std::ranges::find(all, path, &NamedParameters::value_type::first);
  if (found != all.end()) return found->second;
  detail::Call{"parameter", where}.fail("'", path, "' is none of ", list_names(names_of(all)));
}

bool Module::has_children() const {
  return std::ranges::any_of(data_->members, [](const auto& entry) {
    return std::holds_alternative<ModuleData::Child>(entry.second);
  });
}

NamedParameters Module::parameters() const {
  NamedParameters found = parameters_and_state();
  std::erase_if(found, [](const auto& entry) { return entry.second.is_state(); });
  return found;
}

NamedParameters Module::parameters_and_state() const {
  NamedParameters found;
  std::set<const detail::ParameterData*> seen;
  for (const auto& entry : data_->every_path()) {
    if (seen.insert(entry.second.data().get()).second) found.push_back(entry);
  }
  return found;
}

void Module::freeze(const Patterns& patterns, Location where) const {
  for (const auto& [path, parameter] : matching(data_->every_path(), patterns, {"freeze", where}))
    parameter.set_frozen(true);
}

void Module::unfreeze(const Patterns& patterns, Location where) const {
  for (const auto& [path, parameter] : matching(data_->every_path(), patterns, {"unfreeze", where}))
    parameter.set_frozen(false);
}

Module Module::select(const Patterns& patterns, Location where) const {
  const Module selection;
  detail::PathTree tree(selection);
  for (const auto& [path, parameter] : matching(data_->every_path(), patterns, {"select", where})) {
    tree.add(path, parameter);
  }
  return selection;
}

void Module::cast(DType dtype, const Patterns& patterns, Location where) const {
  const detail::Call call{"cast", where};
  call.require(is_plain_float(dtype), "the dtype must be float32, float16 or bfloat16, but is ",
               name_of(dtype));
  for (const auto& [path, parameter] : matching(data_->every_path(), patterns, call)) {
    if (!holds_plain_floats(parameter) || parameter.dtype() == dtype) continue;
    const SharedArray value = parameter.value(where);
    parameter.data()->dtype = dtype;
    parameter.set_value(value, where);
  }
}

void Module::save(const std::filesystem::path& path, const SaveTensorsOptions& options,
                  Location where) const {
  NamedViews views;
  for (const auto& [name, parameter] : parameters_and_state()) {
    views.emplace(name, parameter.value(where).view);
  }
  called_at(where, [&] { save_tensors(path, views, options); });
}

LoadReport Module::load(const std::filesystem::path& path, const LoadOptions& options,
                        Location where) const {
  return called_at(where, [&] {
    const TensorFile file = load_tensors(path);
    return explained(path.string() + ": ", [&] {
      detail::verify_checksum(file);
      return load(file, options, where);
    });
  });
}

LoadReport Module::load(const TensorFile& file, const LoadOptions& options, Location where) const {
  const detail::Call call{"load", where};
  const auto mappings = std::make_shared<const decltype(file.mappings)>(file.mappings);
  std::map<std::shared_ptr<detail::ParameterData>, SharedArray> values;
  NamedViews rest = file.tensors;
  for (const auto& [path, parameter] : data_->every_path()) {
    const auto found = rest.extract(path);
    if (!found) continue;
    const HostView& view = found.mapped();
    called_at(where,
              [&] { explained("load: ", [&] { detail::require_fit(parameter, view, path); }); });
    const bool keeps =
        options.keep_dtypes && holds_plain_floats(parameter) && is_plain_float(view.dtype());
    const DType dtype = keeps ? view.dtype() : parameter.dtype();
    const SharedArray value = view.dtype() == dtype && options.mmap && !mappings->empty()
                                  ? SharedArray{view, mappings}
                                  : SharedArray::of(HostArray(view, dtype));
    const auto [first, is_first] = values.emplace(parameter.data(), value);
    call.require(is_first || are_equal(first->second, value), "'", path, "' is tied to '",
                 parameter.name(), "', but their values differ");
  }

  LoadReport report;
  for (const auto& [path, parameter] : parameters_and_state()) {
    if (!values.contains(parameter.data())) report.missing.push_back(path);
  }
  for (const auto& [name, view] : rest) {
    if (!detail::is_reserved(name)) report.unknown.push_back(name);
  }
  if (options.strict && !(report.missing.empty() && report.unknown.empty())) {
    call.fail("the arrays do not match the module; missing: ", list_names(report.missing),
              "; unknown: ", list_names(report.unknown));
  }
  for (const auto& [data, value] : values) {
    data->dtype = value.view.dtype();
    Parameter(data).share_value(value);
  }
  return report;
}

}  // namespace abele::nn
