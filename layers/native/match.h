// The Match-LSTM's look at the question, for one passage word:
//
//   weight_j = softmax_j(scorer . tanh(key_j + query))      input += sum_j weight_j value_j
//
// `value_j` is question word j already multiplied by the cell's input matrix.
#pragma once

#include <cmath>

#include "call.h"

namespace spanreader {

struct Question {
  Input keys;              // [batch, words, attention size]; that size is 0 in a plain recurrence
  Input values;            // [batch, words, gates]
  Input scorer;            // [attention size]
  const int32_t* lengths;  // [batch]

  Question(Call& call, Index batch, Index gates)
      : keys(call.input("keys", {batch, kAny, kAny})),
        values(call.input("values", {batch, words(), gates})),
        scorer(call.input("scorer", {size()})),
        lengths(call.counts("question_lengths", {batch}, words())) {}

  Index words() const { return keys.shape[1]; }
  Index size() const { return keys.width(); }

  [[gnu::flatten]] void attend(Index row, const float* query, float* weights, float* input) const {
    const Index first = row * words(), count = lengths[row];
    float highest = -INFINITY, total = 0;
    for (Index j = 0; j < count; ++j) {
      const float* key = keys.row(first + j);
      weights[j] = sum_lanes(size(), [&](auto at) {
        return at.load(scorer.data) * fast_tanh(at.load(key) + at.load(query));
      });
      highest = std::max(highest, weights[j]);
    }
    for (Index j = 0; j < count; ++j) total += weights[j] = std::exp(weights[j] - highest);
    for (Index j = 0; j < count; ++j)
      add_scaled(input, weights[j] /= total, values.row(first + j), values.width());
  }

  struct Gradients {
    float* weights;  // in: from outside the loop; then used as scratch
    float* query;    // these three are added to
    const Output& keys;
    float* scorer;
  };

  // Recomputes the tanh: keeping it would take passage x question x size floats.
  [[gnu::flatten]] void attend_back(Index row, const float* query, const float* weights,
                                    const float* d_input, Gradients d) const {
    const Index first = row * words(), count = lengths[row];
    float mean = 0;
    for (Index j = 0; j < count; ++j) {
      const float* value = values.row(first + j);
      d.weights[j] +=
          sum_lanes(values.width(), [&](auto at) { return at.load(d_input) * at.load(value); });
      mean += weights[j] * d.weights[j];
    }
    for (Index j = 0; j < count; ++j) {
      const float d_score = weights[j] * (d.weights[j] - mean);
      const float* key = keys.row(first + j);
      float* d_key = d.keys.row(first + j);
      for_lanes(size(), [&](auto at) {
        const auto squashed = fast_tanh(at.load(key) + at.load(query));
        const auto d_sum = d_score * at.load(scorer.data) * (1.f - squashed * squashed);
        at.add(d.scorer, d_score * squashed);
        at.add(d_key, d_sum);
        at.add(d.query, d_sum);
      });
    }
  }
};

}  // namespace spanreader
