#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "abele/session.h"

namespace abele::nn::detail {

/// A function of tensors as one of host arrays. It is compiled once for each set of shapes.
class HostFunction {
 public:
  using Function = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

  HostFunction(Function fn, SessionOptions options)
      : fn_(std::move(fn)), options_(std::move(options)) {}

  std::vector<HostArray> operator()(const std::vector<HostView>& arguments);

 private:
  struct Program {
    std::vector<HostToDeviceStream> inputs;
    std::vector<DeviceToHostStream> outputs;
    Session session;
  };

  Program compile(const std::vector<HostView>& arguments) const;

  Function fn_;
  SessionOptions options_;
  std::map<std::string, Program> programs_;
};

}  // namespace abele::nn::detail
