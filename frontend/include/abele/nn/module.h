#pragma once

#include <concepts>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "abele/export.h"
#include "abele/nn/parameter.h"
#include "abele/tensor_file.h"

namespace abele::nn {
namespace detail {
struct ModuleData;
}

/// Paths such as "encoder.0.weight", in which `*`, `?` and `[...]` mean what they do to a shell.
/// One that matches a module matches all that is in it.
using Patterns = std::vector<std::string>;

ABELE_API bool matches(const std::string& pattern, const std::string& path);

struct LoadOptions {
  /// With false, some of the module's arrays may be missing, and others may be there.
  bool strict = true;
  /// Parameters take the dtypes of the arrays, among float32, float16 and bfloat16.
  bool keep_dtypes = false;
  /// Parameters go on reading the file, in place of a copy. It must then not be changed or cut.
  bool mmap = false;
};

/// What a load that is not strict has passed over.
struct LoadReport {
  std::vector<std::string> missing;
  std::vector<std::string> unknown;
};

/// Named parameters, state and other modules. Copies refer to the same module.
///
///     struct Mlp : nn::Module {
///       nn::Linear up = add("up", nn::Linear(784, 32));
///       nn::Linear down = add("down", nn::Linear(32, 10));
///       Tensor operator()(const Tensor& x) const { return down(ops::gelu(up(x))); }
///     };
class ABELE_API Module {
 public:
  Module();
  explicit Module(std::shared_ptr<detail::ModuleData> data) : data_(std::move(data)) {}
  // Moving copies, so that there is no empty state.
  Module(const Module&) = default;
  Module& operator=(const Module&) = default;
  ~Module() = default;

  /// Each takes the place of whatever had the name. A parameter that is added twice is tied.
  Parameter add(const std::string& name, const Parameter& parameter, Location where = {}) const;
  template <std::derived_from<Module> Child>
  Child add(const std::string& name, const Child& child, Location where = {}) const {
    add_module(name, child, where);
    return child;
  }
  void remove(std::string_view name) const;

  /// Of this module itself.
  std::optional<Parameter> find(std::string_view name) const;
  /// Throws ValueError if there is none at that path.
  Parameter parameter(std::string_view path, Location where = {}) const;
  bool has_children() const;

  // These list a tied parameter once, under its first path.

  /// Frozen ones too, but no state.
  NamedParameters parameters() const;
  NamedParameters parameters_and_state() const;

  /// An optimizer that is made later leaves what is frozen alone, and so does a batch norm. A
  /// pattern that matches nothing is a ValueError.
  void freeze(const Patterns& patterns = {"*"}, Location where = {}) const;
  void unfreeze(const Patterns& patterns = {"*"}, Location where = {}) const;

  /// A new module with the very parameters that match, under the same paths.
  Module select(const Patterns& patterns, Location where = {}) const;
  /// Stores parameters in float32, float16 or bfloat16. Only those in the first can be trained.
  void cast(DType dtype, const Patterns& patterns = {"*"}, Location where = {}) const;

  /// Writes the parameters and the state as safetensors.
  void save(const std::filesystem::path& path, const SaveTensorsOptions& options = {},
            Location where = {}) const;
  /// Reads such a file, or a checkpoint or an export. On an error nothing changes.
  LoadReport load(const std::filesystem::path& path, const LoadOptions& options = {},
                  Location where = {}) const;
  /// The same for arrays.
  LoadReport load(const TensorFile& file, const LoadOptions& options = {},
                  Location where = {}) const;

  const std::shared_ptr<detail::ModuleData>& data() const { return data_; }

 private:
  void add_module(const std::string& name, const Module& child, Location where) const;

  std::shared_ptr<detail::ModuleData> data_;
};

}  // namespace abele::nn
