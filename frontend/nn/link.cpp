#include "abele/nn/link.h"

#include "frontend/nn/parameter_data.h"
#include "frontend/nn/placement.h"

namespace abele::nn {

Link::Link(const Session& session) : session_(session) {
  for (const auto& [parameter, variable, version, is_assigned] :
       detail::parameters_in(session.ir())) {
    entries_.push_back({parameter, variable, version, is_assigned});
  }
}

void Link::push(Location where) {
  for (Entry& entry : entries_) {
    if (entry.version == entry.parameter.data()->version) continue;
    session_.write_variable_data(entry.variable, entry.parameter.value(where).view, where);
    entry.version = entry.parameter.data()->version;
  }
}

void Link::pull() {
  for (Entry& entry : entries_) {
    if (!entry.is_assigned) continue;
    detail::ParameterData& data = *entry.parameter.data();
    if (!data.home || data.version != entry.version) data.home = {session_, entry.variable};
    data.value.reset();
    entry.version = ++data.version;
  }
}

void Link::download(Location where) const {
  for (const Entry& entry : entries_) entry.parameter.value(where);
}

std::vector<Parameter> Link::parameters() const {
  std::vector<Parameter> parameters;
  parameters.reserve(entries_.size());
  for (const Entry& entry : entries_) parameters.push_back(entry.parameter);
  return parameters;
}

std::vector<Parameter> Link::assigned() const {
  std::vector<Parameter> parameters;
  for (const Entry& entry : entries_) {
    if (entry.is_assigned) parameters.push_back(entry.parameter);
  }
  return parameters;
}

}  // namespace abele::nn
