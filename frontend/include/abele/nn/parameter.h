#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "abele/export.h"
#include "abele/host_array.h"
#include "abele/location.h"
#include "abele/nn/init.h"
#include "abele/tensor.h"

namespace abele::nn {
namespace detail {
struct ParameterData;
}

/// An array that never changes, and what keeps its memory alive.
struct SharedArray {
  HostView view;
  std::shared_ptr<const void> owner;

  static SharedArray of(HostArray array) {
    auto owner = std::make_shared<const HostArray>(std::move(array));
    return {owner->view(), owner};
  }
  operator HostView() const { return view; }
};

/// Where the variable of some state lives. With one replica, `sharded` has no effect.
struct Storage {
  bool sharded = false;
  bool remote = false;
};

/// An array of a model. It belongs to no Ir: each that uses it gets a variable of its name, which
/// starts with its present value. Copies refer to the same parameter.
class ABELE_API Parameter {
 public:
  /// Of float32.
  Parameter(Shape shape, Initialiser initialiser, Location where = {});
  /// A copy of `value`.
  explicit Parameter(const HostView& value);
  /// What is saved with a model but has no gradient, such as running statistics.
  static Parameter state(SharedArray value, Storage storage = {});
  static Parameter state(const HostView& value) { return state(SharedArray::of(HostArray(value))); }

  explicit Parameter(std::shared_ptr<detail::ParameterData> data) : data_(std::move(data)) {}
  // Moving copies, so that there is no empty state.
  Parameter(const Parameter&) = default;
  Parameter& operator=(const Parameter&) = default;
  ~Parameter() = default;

  /// Its path from the outermost module that holds it, such as "blocks.0.up.weight".
  std::string name() const;
  const Shape& shape() const;
  DType dtype() const;
  bool is_state() const;
  bool is_frozen() const;
  void set_frozen(bool frozen) const;

  /// If a linked Session has changed it, this downloads it.
  SharedArray value(Location where = {}) const;
  /// Copies `value`, which must have its shape. Floats are converted to floats, and integers to
  /// integers.
  void set_value(const HostView& value, Location where = {}) const;
  /// The same, but without a copy if the dtype is right.
  void share_value(const SharedArray& value, Location where = {}) const;

  // These are for the current graph. Writing to a tensor that they give does not change the
  // parameter. Of sharded state, they give and take this replica's shard.

  Tensor master(Location where = {}) const;
  /// The same, but floats that are not state come in the mode's compute dtype.
  Tensor tensor(Location where = {}) const;
  operator Tensor() const { return tensor({"", 0}); }
  void assign(const Tensor& value, Location where = {}) const;

  bool operator==(const Parameter&) const = default;
  const std::shared_ptr<detail::ParameterData>& data() const { return data_; }

 private:
  std::shared_ptr<detail::ParameterData> data_;
};

using NamedParameters = std::vector<std::pair<std::string, Parameter>>;

}  // namespace abele::nn

template <>
struct std::hash<abele::nn::Parameter> {
  std::size_t operator()(const abele::nn::Parameter& parameter) const {
    return std::hash<const void*>()(parameter.data().get());
  }
};
