// One time step of one sequence, forwards and backwards. Gates are in Keras's order, each a block
// of `size` floats. A state is [hidden] for the GRU and [hidden | cell] for the LSTM.
#pragma once

#include "simd.h"

namespace spanreader {

struct Step {
  const float* input;     // x W + b
  const float* recalled;  // h U
  float* state;           // updated in place
  float* gates;           // kept for the backward step
  float* memory;          // likewise: one more block, whose meaning is the cell's
};

struct StepBack {
  const float* gates;
  const float* memory;
  const float* previous;  // h before the step
  float* d_state;         // in: after the step; out: before it, less the part that passes through U
  float* d_input;         // may be the same buffer as `gates`
  float* d_recalled;
};

struct Lstm {
  static constexpr Index kGates = 4, kStates = 2;
  static constexpr bool kRecalledIsInput = true;  // both have the same gradient

  [[gnu::flatten]] static void forward(Index size, Step s) {
    float* cell = s.state + size;
    for_lanes(size, [&](auto at) {
      const auto sum = [&](Index k) {
        return at.load(s.input + k * size) + at.load(s.recalled + k * size);
      };
      const auto input = sigmoid(sum(0)), forget = sigmoid(sum(1));
      const auto candidate = fast_tanh(sum(2)), output = sigmoid(sum(3));
      const auto before = at.load(cell), after = forget * before + input * candidate;
      at.store(s.gates, input);
      at.store(s.gates + size, forget);
      at.store(s.gates + 2 * size, candidate);
      at.store(s.gates + 3 * size, output);
      at.store(s.memory, before);
      at.store(cell, after);
      at.store(s.state, output * fast_tanh(after));
    });
  }

  [[gnu::flatten]] static void backward(Index size, StepBack s) {
    for_lanes(size, [&](auto at) {
      const auto input = at.load(s.gates), forget = at.load(s.gates + size);
      const auto candidate = at.load(s.gates + 2 * size), output = at.load(s.gates + 3 * size);
      const auto before = at.load(s.memory);
      const auto squashed = fast_tanh(forget * before + input * candidate);
      const auto d_hidden = at.load(s.d_state);
      const auto d_cell =
          at.load(s.d_state + size) + d_hidden * output * (1.f - squashed * squashed);
      const auto emit = [&](Index k, auto gradient) {
        at.store(s.d_input + k * size, gradient);
        at.store(s.d_recalled + k * size, gradient);
      };
      emit(0, d_cell * candidate * input * (1.f - input));
      emit(1, d_cell * before * forget * (1.f - forget));
      emit(2, d_cell * input * (1.f - candidate * candidate));
      emit(3, d_hidden * squashed * output * (1.f - output));
      at.store(s.d_state, decltype(d_cell){});
      at.store(s.d_state + size, d_cell * forget);
    });
  }
};

// The cuDNN form, as in Keras: the reset gate multiplies h U + b, not h.
struct Gru {
  static constexpr Index kGates = 3, kStates = 1;
  static constexpr bool kRecalledIsInput = false;

  [[gnu::flatten]] static void forward(Index size, Step s) {
    for_lanes(size, [&](auto at) {
      const auto update = sigmoid(at.load(s.input) + at.load(s.recalled));
      const auto reset = sigmoid(at.load(s.input + size) + at.load(s.recalled + size));
      const auto recalled = at.load(s.recalled + 2 * size);
      const auto candidate = fast_tanh(at.load(s.input + 2 * size) + reset * recalled);
      at.store(s.gates, update);
      at.store(s.gates + size, reset);
      at.store(s.gates + 2 * size, candidate);
      at.store(s.memory, recalled);
      at.store(s.state, update * at.load(s.state) + (1.f - update) * candidate);
    });
  }

  [[gnu::flatten]] static void backward(Index size, StepBack s) {
    for_lanes(size, [&](auto at) {
      const auto update = at.load(s.gates), reset = at.load(s.gates + size);
      const auto candidate = at.load(s.gates + 2 * size), d_hidden = at.load(s.d_state);
      const auto d_candidate = d_hidden * (1.f - update) * (1.f - candidate * candidate);
      const auto d_update = d_hidden * (at.load(s.previous) - candidate) * update * (1.f - update);
      const auto d_reset = d_candidate * at.load(s.memory) * reset * (1.f - reset);
      at.store(s.d_input, d_update);
      at.store(s.d_input + size, d_reset);
      at.store(s.d_input + 2 * size, d_candidate);
      at.store(s.d_recalled, d_update);
      at.store(s.d_recalled + size, d_reset);
      at.store(s.d_recalled + 2 * size, d_candidate * reset);
      at.store(s.d_state, d_hidden * update);
    });
  }
};

}  // namespace spanreader
