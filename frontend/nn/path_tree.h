#pragma once

#include <map>
#include <string>

#include "abele/nn/module.h"

namespace abele::nn::detail {

/// Puts parameters into a module by their paths, and makes the modules on the way.
class PathTree {
 public:
  explicit PathTree(const Module& root) : modules_{{"", root}} {}

  Parameter add(const std::string& path, const Parameter& parameter) {
    return holder_of(path).add(last_of(path), parameter);
  }

 private:
  static std::string last_of(const std::string& path) { return path.substr(path.rfind('.') + 1); }

  const Module& holder_of(const std::string& path) {
    const std::size_t dot = path.rfind('.');
    const std::string holder = dot == std::string::npos ? "" : path.substr(0, dot);
    if (const auto found = modules_.find(holder); found != modules_.end()) return found->second;
    return modules_.emplace(holder, holder_of(holder).add(last_of(holder), Module())).first->second;
  }

  std::map<std::string, Module> modules_;
};

}  // namespace abele::nn::detail
