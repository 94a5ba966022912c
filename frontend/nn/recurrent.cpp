#include "abele/nn/recurrent.h"

#include <string>

#include "abele/ops.h"
#include "abele/subscript.h"
#include "frontend/nn/affine.h"

namespace abele::nn {
namespace {

using detail::Call;
using Tensors = std::vector<Tensor>;

std::string suffix_for(std::int64_t layer, bool is_reverse) {
  return join("_l", layer, is_reverse ? "_reverse" : "");
}

Tensors gru_step(const Tensor& from_input, const Tensor& from_hidden, const Tensors& states) {
  const Tensors x = ops::split(from_input, 3, 1);
  const Tensors h = ops::split(from_hidden, 3, 1);
  const Tensor reset = ops::sigmoid(x[0] + h[0]);
  const Tensor keep = ops::sigmoid(x[1] + h[1]);
  const Tensor candidate = ops::tanh(x[2] + reset * h[2]);
  return {candidate + keep * (states[0] - candidate)};
}

Tensors lstm_step(const Tensor& from_input, const Tensor& from_hidden, const Tensors& states) {
  const Tensors gates = ops::split(from_input + from_hidden, 4, 1);
  const Tensor admitted = ops::sigmoid(gates[0]) * ops::tanh(gates[2]);
  const Tensor cell = ops::sigmoid(gates[1]) * states[1] + admitted;
  return {ops::sigmoid(gates[3]) * ops::tanh(cell), cell};
}

}  // namespace

Recurrent::Recurrent(const Cell& cell, std::int64_t input_size, std::int64_t hidden_size,
                     const RecurrentOptions& options, Location where)
    : cell_(cell), hidden_size_(hidden_size), options_(options), dropout_(options.dropout, where) {
  const Call call{cell.name, where};
  call.positive("input_size", input_size);
  call.positive("num_layers", options.num_layers);
  const Initialiser initialiser = detail::uniform_for(call.positive("hidden_size", hidden_size));
  const std::int64_t rows = cell.gates * hidden_size;
  for (std::int64_t layer = 0; layer < options.num_layers; ++layer) {
    for (std::int64_t direction = 0; direction < directions(); ++direction) {
      const std::string suffix = suffix_for(layer, direction == 1);
      const std::int64_t features = layer == 0 ? input_size : directions() * hidden_size;
      add("weight_ih" + suffix, Parameter({rows, features}, initialiser));
      add("weight_hh" + suffix, Parameter({rows, hidden_size}, initialiser));
      if (!options.bias) continue;
      add("bias_ih" + suffix, Parameter({rows}, initialiser));
      add("bias_hh" + suffix, Parameter({rows}, initialiser));
    }
  }
}

std::pair<Tensor, Tensors> Recurrent::sweep(const Tensor& x, const States& initial,
                                            std::int64_t layer, bool is_reverse,
                                            Location where) const {
  const Call call{cell_.name, where};
  const std::string suffix = suffix_for(layer, is_reverse);
  const auto weights = [&](const std::string& side) {
    return std::pair{detail::own(*this, "weight_" + side + suffix, where).tensor(),
                     detail::tensor_if_any(*this, "bias_" + side + suffix, where)};
  };
  const auto in_order = [&](const Tensor& t) { return is_reverse ? ops::flip(t, 0) : t; };

  // One large product before the loop is faster than a small one in each trip.
  const auto input = weights("ih");
  const Tensor from_inputs = detail::affine(call, in_order(x), input.first, input.second);
  const auto hidden = weights("hh");
  const auto step = [&](const Tensors& states, const Tensors& xs) -> ScanResult {
    const Tensors next =
        cell_.step(xs[0], detail::affine(call, states[0], hidden.first, hidden.second), states);
    return {next, {next[0]}};
  };
  const auto [last, outputs] = ops::scan(step, initial, {from_inputs});
  return {in_order(outputs[0]), last};
}

std::pair<Tensor, Tensors> Recurrent::run(const Tensor& x, const States& initial,
                                          Location where) const {
  const LocationScope blame(where);
  const Call call{cell_.name, where};
  call.require(x.rank() == 3, "expected (batch, length, features), got ", detail::describe(x));
  const Axes swapped{1, 0, 2};
  Tensor sequence = to_compute_dtype(x).transpose(swapped);

  const Shape state_shape{options_.num_layers * directions(), x.shape()[0], hidden_size_};
  Tensors starts(cell_.states, ops::init(state_shape, sequence.dtype()));
  for (std::size_t i = 0; i < initial.size(); ++i) {
    call.require(initial[i].shape() == state_shape, "a state must have the shape ",
                 to_string(state_shape), ", got ", detail::describe(initial[i]));
    starts[i] = to_compute_dtype(initial[i]);
  }

  std::vector<Tensors> ends(cell_.states);
  for (std::int64_t layer = 0; layer < options_.num_layers; ++layer) {
    if (layer > 0) sequence = dropout_(sequence, where);
    Tensors outputs;
    for (std::int64_t direction = 0; direction < directions(); ++direction) {
      Tensors own;
      for (const Tensor& start : starts)
        own.push_back(start.at({layer * directions() + direction}));
      const auto [output, last] = sweep(sequence, own, layer, direction == 1, where);
      outputs.push_back(output);
      for (std::size_t i = 0; i < last.size(); ++i) ends[i].push_back(last[i]);
    }
    sequence = ops::concat(outputs, 2);
  }
  Tensors stacked;
  for (const Tensors& end : ends) stacked.push_back(ops::stack(end));
  return {sequence.transpose(swapped), stacked};
}

GRU::GRU(std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& options,
         Location where)
    : Recurrent({"GRU", 3, 1, gru_step}, input_size, hidden_size, options, where) {}

std::pair<Tensor, Tensor> GRU::operator()(const Tensor& x, const std::optional<Tensor>& hx,
                                          Location where) const {
  const auto [outputs, last] = run(x, hx ? Tensors{*hx} : Tensors{}, where);
  return {outputs, last[0]};
}

LSTM::LSTM(std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& options,
           Location where)
    : Recurrent({"LSTM", 4, 2, lstm_step}, input_size, hidden_size, options, where) {}

std::pair<Tensor, LSTM::State> LSTM::operator()(const Tensor& x, const std::optional<State>& hx,
                                                Location where) const {
  const auto [outputs, last] = run(x, hx ? Tensors{hx->first, hx->second} : Tensors{}, where);
  return {outputs, {last[0], last[1]}};
}

}  // namespace abele::nn
