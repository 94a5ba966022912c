#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "abele/export.h"
#include "abele/nn/layers.h"
#include "abele/nn/module.h"

// Inputs and outputs are (batch, length, features). Each state is (layers times directions, batch,
// hidden_size), and starts as zeros unless it is given. The loop is compiled once, whatever the
// length.
namespace abele::nn {

struct RecurrentOptions {
  std::int64_t num_layers = 1;
  bool bias = true;
  /// Between the layers.
  double dropout = 0;
  bool bidirectional = false;
};

class ABELE_API Recurrent : public Module {
 protected:
  using States = std::vector<Tensor>;

  struct Cell {
    std::string_view name;
    std::int64_t gates;
    std::size_t states;
    /// The next states, of which the first is the output, from the two affine parts of the gates.
    States (*step)(const Tensor& from_input, const Tensor& from_hidden, const States& states);
  };

  Recurrent(const Cell& cell, std::int64_t input_size, std::int64_t hidden_size,
            const RecurrentOptions& options, Location where);

  /// The outputs of the last layer, and the final states. `initial` may be empty.
  std::pair<Tensor, States> run(const Tensor& x, const States& initial, Location where) const;

 private:
  /// One layer in one direction, of (length, batch, features).
  std::pair<Tensor, States> sweep(const Tensor& x, const States& initial, std::int64_t layer,
                                  bool is_reverse, Location where) const;
  std::int64_t directions() const { return options_.bidirectional ? 2 : 1; }

  Cell cell_;
  std::int64_t hidden_size_;
  RecurrentOptions options_;
  Dropout dropout_;
};

class ABELE_API GRU : public Recurrent {
 public:
  GRU(std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& options = {},
      Location where = {});
  /// The outputs, and the final state.
  std::pair<Tensor, Tensor> operator()(const Tensor& x, const std::optional<Tensor>& hx = {},
                                       Location where = {}) const;
};

class ABELE_API LSTM : public Recurrent {
 public:
  /// The hidden state and the cell's.
  using State = std::pair<Tensor, Tensor>;

  LSTM(std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& options = {},
       Location where = {});
  std::pair<Tensor, State> operator()(const Tensor& x, const std::optional<State>& hx = {},
                                      Location where = {}) const;
};

}  // namespace abele::nn
