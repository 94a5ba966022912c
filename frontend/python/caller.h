#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "abele/location.h"

namespace abele::python {

/// The line that the innermost Python frame outside the package is running.
Location caller();

/// `message`, followed by the caller's line in the form that the library's errors have.
std::string at_caller(std::string_view message);

/// `function` without its last parameter, a Location, which becomes the caller's line. All
/// functions of one signature give the same type, so pybind11 is instantiated once for them.
template <typename Result, typename... Params>
auto located(Result (*function)(Params...)) {
  using List = std::tuple<Params...>;
  return [function]<std::size_t... I>(std::index_sequence<I...>) {
    return
        [function](std::tuple_element_t<I, List>... args) { return function(args..., caller()); };
  }(std::make_index_sequence<sizeof...(Params) - 1>());
}

template <typename Result, typename Self, typename... Params>
auto located(Result (Self::*method)(Params...) const) {
  using List = std::tuple<Params...>;
  return [method]<std::size_t... I>(std::index_sequence<I...>) {
    return [method](const Self& self, std::tuple_element_t<I, List>... args) {
      return (self.*method)(args..., caller());
    };
  }(std::make_index_sequence<sizeof...(Params) - 1>());
}

}  // namespace abele::python
