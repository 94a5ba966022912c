#pragma once

#include <concepts>
#include <ranges>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "abele/tensor.h"

// A tree is a tensor, or a vector, map, pair or tuple of trees. Other values in it are ignored.
namespace abele::detail {

/// Calls `on_leaf` with each tensor, string or other value, in order.
template <typename Tree, typename OnLeaf>
void visit_leaves(Tree& tree, const OnLeaf& on_leaf) {
  if constexpr (std::ranges::range<Tree> && !std::convertible_to<Tree, std::string_view>) {
    for (auto&& branch : tree) visit_leaves(branch, on_leaf);
  } else if constexpr (requires { typename std::tuple_size<std::remove_const_t<Tree>>::type; }) {
    std::apply([&](auto&... branches) { (visit_leaves(branches, on_leaf), ...); }, tree);
  } else {
    on_leaf(tree);
  }
}

template <typename Tree>
std::vector<Tensor> tensors_in(const Tree& tree) {
  std::vector<Tensor> tensors;
  visit_leaves(tree, [&]<typename Leaf>(const Leaf& leaf) {
    if constexpr (std::derived_from<Leaf, Tensor>) tensors.push_back(leaf);
  });
  return tensors;
}

/// `tree` with `tensors` in the places of its own, of which it has as many.
template <typename Tree>
Tree with_tensors(Tree tree, const std::vector<Tensor>& tensors) {
  auto next = tensors.begin();
  visit_leaves(tree, [&]<typename Leaf>(Leaf& leaf) {
    if constexpr (std::derived_from<Leaf, Tensor>) static_cast<Tensor&>(leaf) = *next++;
  });
  return tree;
}

/// The keys of the maps in `tree`, in order.
template <typename Tree>
std::vector<std::string> names_in(const Tree& tree) {
  std::vector<std::string> names;
  visit_leaves(tree, [&]<typename Leaf>(const Leaf& leaf) {
    if constexpr (std::same_as<Leaf, std::string>) names.push_back(leaf);
  });
  return names;
}

}  // namespace abele::detail
