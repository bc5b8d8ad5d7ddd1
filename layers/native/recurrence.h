// The time loop of an LSTM, a GRU or a Match-LSTM, and the same loop backwards.
//
// Layout. Tensors are [batch, time, features], padded on the right; a "token" is one (row, time).
// The running states are a scratch matrix with one "slot" for each row, longest row first. The rows
// still running at any step are then its first slots, and one product serves just those.
//
// Products over all tokens at once (the inputs before, the weight gradients after) are left to the
// caller. `recurrent` is [U | W], where W turns the state into the Match-LSTM's query.
#pragma once

#include <numeric>

#include "call.h"
#include "cells.h"
#include "match.h"
#include "product.h"

namespace spanreader {

class Schedule {
 public:
  Schedule(Call& call, Index batch, Index time)
      : lengths_(call.counts("lengths", {batch}, time)),
        reverse_(call.scalar<bool>("reverse")),
        time_(time),
        rows_(batch) {
    std::iota(rows_.begin(), rows_.end(), 0);
    std::stable_sort(rows_.begin(), rows_.end(),
                     [&](Index a, Index b) { return lengths_[a] > lengths_[b]; });
  }

  Index steps() const { return rows_.empty() ? 0 : lengths_[rows_[0]]; }
  Index row(Index slot) const { return rows_[slot]; }
  bool has(Index slot, Index step) const { return step >= 0 && step < lengths_[row(slot)]; }
  Index running(Index step) const {
    return std::count_if(rows_.begin(), rows_.end(),
                         [&](Index row) { return lengths_[row] > step; });
  }
  Index token(Index slot, Index step) const {
    return row(slot) * time_ + (reverse_ ? lengths_[row(slot)] - 1 - step : step);
  }

  std::vector<float> to_slots(const Input& by_row) const {
    std::vector<float> slots(by_row.size());
    for (size_t slot = 0; slot < rows_.size(); ++slot)
      std::copy_n(by_row.row(row(slot)), by_row.width(), slots.data() + slot * by_row.width());
    return slots;
  }
  void to_rows(const std::vector<float>& slots, const Output& by_row) const {
    for (size_t slot = 0; slot < rows_.size(); ++slot)
      std::copy_n(slots.data() + slot * by_row.width(), by_row.width(), by_row.row(row(slot)));
  }

  Output with_zero_padding(Output tensor) const {
    for (Index row : rows_)
      std::fill(tensor.row(row * time_ + lengths_[row]), tensor.row((row + 1) * time_), 0.f);
    return tensor;
  }

 private:
  const int32_t* lengths_;
  bool reverse_;
  Index time_;
  std::vector<Index> rows_;
};

// The inputs that both ops begin with.
template <class Cell>
struct Sweep {
  const Input sequence;  // forwards the projected inputs, backwards the gates
  const Index batch = sequence.shape[0], time = sequence.shape[1];
  const Index gates = sequence.width(), size = gates / Cell::kGates,
              state_size = Cell::kStates * size;
  const Schedule schedule;
  const Question question;
  const Index recalled_size = gates + question.size();
  const Matrix recurrent;
  PackedMatrix packed;

  explicit Sweep(Call& call)
      : sequence(call.input("sequence", {kAny, kAny, kAny})),
        schedule(call, batch, time),
        question(call, batch, gates),
        recurrent(Matrix::dense(call.input("recurrent", {size, recalled_size}).data, size,
                                recalled_size)),
        packed(call.scalar<bool>("sixteen_bit")) {
    require(size > 0 && gates == Cell::kGates * size,
            "sequence must be a whole number of gates wide");
  }

  Shape tokens(Index width) const { return {batch, time, width}; }

  void forward(Call& call) {
    const Input bias = call.input("bias", {2, gates});  // of the input, and of h U
    const Input passage_queries = call.input("passage_queries", tokens(question.size()));
    std::vector<float> states = schedule.to_slots(call.input("initial", {batch, state_size}));

    const Output outputs = schedule.with_zero_padding(call.output(tokens(size)));
    const Output final = call.output({batch, state_size});
    const Output weights = call.zeros(tokens(question.words()));
    const Output kept_gates = schedule.with_zero_padding(call.output_over(sequence));
    const Output memory = schedule.with_zero_padding(call.output(tokens(size)));
    const Output previous = schedule.with_zero_padding(call.output(tokens(size)));
    const Output queries = schedule.with_zero_padding(call.output(tokens(question.size())));

    packed.pack(recurrent);
    std::vector<float> recalled(batch * recalled_size), input(gates);
    for (Index step = 0; step < schedule.steps(); ++step) {
      const Index running = schedule.running(step);
      packed.multiply({states.data(), running, size, state_size, 1},
                      {recalled.data(), recalled_size, false});
      for (Index slot = 0; slot < running; ++slot) {
        const Index token = schedule.token(slot, step);
        float* state = &states[slot * state_size];
        float* from_state = &recalled[slot * recalled_size];
        fetch(slot, step + 1, sequence, outputs, memory, previous);
        add(input.data(), sequence.row(token), bias.row(0), gates);
        add(from_state, from_state, bias.row(1), gates);
        if (question.size() > 0) {
          add(queries.row(token), passage_queries.row(token), from_state + gates, question.size());
          question.attend(schedule.row(slot), queries.row(token), weights.row(token), input.data());
        }
        std::copy_n(state, size, previous.row(token));
        Cell::forward(size,
                      {input.data(), from_state, state, kept_gates.row(token), memory.row(token)});
        std::copy_n(state, size, outputs.row(token));
      }
    }
    schedule.to_rows(states, final);
  }

  void backward(Call& call) {
    const Input weights = call.input("weights", tokens(question.words()));
    const Input memory = call.input("memory", tokens(size));
    const Input previous = call.input("previous", tokens(size));
    const Input queries = call.input("queries", tokens(question.size()));
    const Input d_outputs = call.input("d_outputs", tokens(size));
    std::vector<float> d_states = schedule.to_slots(call.input("d_final", {batch, state_size}));
    const Input d_weights = call.input("d_weights", tokens(question.words()));

    const Output d_inputs = schedule.with_zero_padding(call.output_over(sequence));
    const Output kept_d_recalled =
        schedule.with_zero_padding(call.output(tokens(Cell::kRecalledIsInput ? 0 : gates)));
    const Output d_queries = schedule.with_zero_padding(call.output(tokens(question.size())));
    const Output d_keys = call.zeros(question.keys.shape);
    const Output d_scorer = call.zeros(question.scorer.shape);
    const Output d_bias = call.zeros({2, gates});
    const Output d_initial = call.output({batch, state_size});

    packed.pack(recurrent.transposed());
    std::vector<float> d_recalled(batch * recalled_size), scratch(question.words());
    for (Index step = schedule.steps() - 1; step >= 0; --step) {
      const Index running = schedule.running(step);
      for (Index slot = 0; slot < running; ++slot) {
        const Index token = schedule.token(slot, step);
        float* d_state = &d_states[slot * state_size];
        float* d_from_state = &d_recalled[slot * recalled_size];
        float* d_input = d_inputs.row(token);
        fetch(slot, step - 1, sequence, memory, d_outputs);
        add(d_state, d_state, d_outputs.row(token), size);
        Cell::backward(size, {sequence.row(token), memory.row(token), previous.row(token), d_state,
                              d_input, d_from_state});
        add(d_bias.row(0), d_bias.row(0), d_input, gates);
        add(d_bias.row(1), d_bias.row(1), d_from_state, gates);
        std::copy_n(d_from_state, kept_d_recalled.width(), kept_d_recalled.row(token));
        if (question.size() > 0) {
          float* d_query = d_from_state + gates;
          std::fill_n(d_query, question.size(), 0.f);
          std::copy_n(d_weights.row(token), question.words(), scratch.data());
          question.attend_back(schedule.row(slot), queries.row(token), weights.row(token), d_input,
                               {scratch.data(), d_query, d_keys, d_scorer.data});
          std::copy_n(d_query, question.size(), d_queries.row(token));
        }
      }
      packed.multiply(Matrix::dense(d_recalled.data(), running, recalled_size),
                      {d_states.data(), state_size, true});
    }
    schedule.to_rows(d_states, d_initial);
  }

  // Tokens of one step lie far apart, so a row's next token is fetched a step ahead.
  template <class... Tensors>
  void fetch(Index slot, Index step, const Tensors&... tensors) const {
    if (schedule.has(slot, step))
      (prefetch(tensors.row(schedule.token(slot, step)), tensors.width()), ...);
  }
};

inline void recurrence(Call& call) {
  call.scalar<bool>("gru") ? Sweep<Gru>(call).forward(call) : Sweep<Lstm>(call).forward(call);
}

inline void recurrence_back(Call& call) {
  call.scalar<bool>("gru") ? Sweep<Gru>(call).backward(call) : Sweep<Lstm>(call).backward(call);
}

}  // namespace spanreader
