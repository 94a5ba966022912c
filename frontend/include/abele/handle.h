#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

namespace abele::detail {

class IrState;

/// Names a row in one of an Ir's tables. It keeps the Ir alive, so it never dangles.
class Handle {
 public:
  Handle(std::shared_ptr<IrState> ir, std::uint32_t index) : ir_(std::move(ir)), index_(index) {}

  // Moving copies, so that there is no empty state.
  Handle(const Handle&) = default;
  Handle& operator=(const Handle&) = default;
  ~Handle() = default;

  const std::shared_ptr<IrState>& ir() const { return ir_; }
  std::uint32_t index() const { return index_; }
  std::size_t hash() const { return std::hash<IrState*>()(ir_.get()) * 31 + index_; }
  bool operator==(const Handle&) const = default;

 private:
  std::shared_ptr<IrState> ir_;
  std::uint32_t index_;
};

struct HandleHash {
  template <typename T>
  std::size_t operator()(const T& object) const {
    return object.handle().hash();
  }
};

struct SameHandle {
  template <typename T>
  bool operator()(const T& lhs, const T& rhs) const {
    return lhs.handle() == rhs.handle();
  }
};

}  // namespace abele::detail
