#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "abele/outputs.h"
#include "absl/container/inlined_vector.h"
#include "runtime/session/state.h"
#include "runtime/transfers.h"

namespace abele::detail {

/// A program and its checked host arrays.
class BoundRun {
 public:
  /// `find(key, is_input)` gives the position in the signature of each array's stream.
  template <typename Inputs, typename Outputs, typename Find>
  BoundRun(std::shared_ptr<SessionContext> context, std::size_t program, const Inputs& inputs,
           const Outputs& outputs, const Find& find)
      : context_(std::move(context)),
        program_(program),
        transfers_(manifest().signature, program, arguments(inputs, outputs, find),
                   manifest().stream_rules) {}

  void run(const StopCondition& stop) {
    context_->state().run(*context_, program_, transfers_, stop);
  }

 private:
  using Arguments = absl::InlinedVector<runtime::StreamArgument, 8>;

  const Manifest& manifest() const { return context_->state().manifest(); }

  static Arguments arguments(const auto& inputs, const auto& outputs, const auto& find) {
    Arguments all;
    for (const auto& [key, view] : inputs) all.push_back({find(key, /*is_input=*/true), &view});
    for (const auto& [key, view] : outputs) all.push_back({find(key, /*is_input=*/false), &view});
    return all;
  }

  std::shared_ptr<SessionContext> context_;
  std::size_t program_;
  runtime::Transfers transfers_;
};

/// An array of zeros for each output stream of a program, under `key_of(position)`.
template <typename Key, typename KeyOf>
KeyedOutputs<Key> new_outputs(const runtime::Signature& signature, std::size_t program,
                              const KeyOf& key_of) {
  const std::vector<std::uint32_t>& used = signature.programs[program].streams;
  std::vector<typename KeyedOutputs<Key>::Entry> entries;
  entries.reserve(used.size());
  for (const std::uint32_t stream : used) {
    if (signature.streams[stream].is_input) continue;
    entries.emplace_back(Key(key_of(stream)), HostArray(signature.streams[stream].type.dtype,
                                                        signature.host_shape(stream)));
  }
  return KeyedOutputs<Key>(std::move(entries));
}

}  // namespace abele::detail
