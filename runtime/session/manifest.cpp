#include "runtime/session/manifest.h"

#include "runtime/names.h"

namespace abele::detail {

std::uint32_t Manifest::find_program(std::string_view name, std::string_view caller) const {
  return find_by_name(signature.programs, name, "program", caller);
}

std::vector<std::size_t> Manifest::variables() const {
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < data.size(); ++i) {
    if (data[i].is_variable) positions.push_back(i);
  }
  return positions;
}

HostArray Manifest::new_array(const Data& variable, const Shape& shape) const {
  const DType dtype = variable.initial.dtype();
  if (remote_dir && is_remote(variable)) return HostArray::in_file(dtype, shape, *remote_dir);
  return {dtype, shape};
}

}  // namespace abele::detail
