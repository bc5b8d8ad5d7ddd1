// Maxout over `scores + offsets`, where scores = inputs x kernel. Only one piece of each pool wins,
// so the backward pass does 1 / pool of the arithmetic of two dense products.
#pragma once

#include <cmath>

#include "call.h"

namespace spanreader {

inline void maxout(Call& call) {
  const Input scores = call.input("scores", {kAny, kAny, kAny, kAny});
  const Index batch = scores.shape[0], time = scores.shape[1], pool = scores.shape[2],
              units = scores.shape[3];
  require(pool > 0, "scores must have at least one piece in each pool");
  const Input offsets = call.input("offsets", {batch, pool, units});
  const Output values = call.output({batch, time, units});
  const auto winners = call.output<int32_t>({batch, time, units});

  for (Index token = 0; token < batch * time; ++token) {
    const float *score = scores.row(token * pool), *offset = offsets.row(token / time * pool);
    for_lanes(units, [&](auto at) {
      auto best = at.load(score) + at.load(offset);
      typename decltype(at)::Bits winner{}, piece{};
      for (Index first = units; first < pool * units; first += units) {
        const auto value = at.load(score + first) + at.load(offset + first);
        piece += 1;
        winner = value > best ? piece : winner;
        best = value > best ? value : best;
      }
      at.store(values.row(token), best);
      at.store(winners.row(token), winner);
    });
  }
}

// The sum of at most kMostTerms rows, each times its scale, held in registers until it is whole.
class RowSum {
 public:
  static constexpr Index kMostTerms = 64;

  void include(float scale, const float* row) {
    scales_[count_] = scale;
    rows_[count_++] = row;
  }

  void add_to(float* target, Index size) {
    constexpr int kVectors = 4;
    Index done = 0;
    for (; count_ > 0 && done + kVectors * kLanes <= size; done += kVectors * kLanes) {
      Vector sums[kVectors] = {};
      for (Index term = 0; term < count_; ++term)
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v)
          sums[v] += scales_[term] * Lanes<kLanes>{done + v * kLanes}.load(rows_[term]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) Lanes<kLanes>{done + v * kLanes}.add(target, sums[v]);
    }
    const auto add_tail = [&](auto at) {
      auto sum = at.load(target);
      for (Index term = 0; term < count_; ++term) sum += scales_[term] * at.load(rows_[term]);
      at.store(target, sum);
    };
    if (count_ > 0) for_lanes(size, add_tail, done);
    count_ = 0;
  }

  bool full() const { return count_ == kMostTerms; }

 private:
  float scales_[kMostTerms];
  const float* rows_[kMostTerms];
  Index count_ = 0;
};

// One kernel's share of the backward pass. The kernel is transposed: each piece's weights are a
// row.
struct MaxoutBack {
  const Input &inputs, &d_values;
  const int32_t* winners;
  const Index pool, units = d_values.width(), depth = inputs.width();

  Index winning_row(Index token, Index unit) const {
    return winners[token * units + unit] * units + unit;
  }

  // A few units at a time, so that their weights stay in the cache.
  void to_inputs(const std::vector<Index>& tokens, const float* kernel,
                 const Output& d_inputs) const {
    constexpr Index kBlock = 20;
    RowSum sum;
    for (Index first = 0; first < units; first += kBlock)
      for (Index token : tokens) {
        for (Index unit = first; unit < std::min(units, first + kBlock); ++unit)
          sum.include(d_values.row(token)[unit], kernel + winning_row(token, unit) * depth);
        sum.add_to(d_inputs.row(token), depth);
      }
  }

  // A few tokens at a time, grouped by the piece that won.
  void to_kernel(const std::vector<Index>& tokens, float* d_kernel) const {
    constexpr size_t kBlock = 256;
    std::vector<RowSum> sums(pool);
    for (size_t first = 0; first < tokens.size(); first += kBlock)
      for (Index unit = 0; unit < units; ++unit) {
        const auto flush = [&](Index piece) {
          sums[piece].add_to(d_kernel + (piece * units + unit) * depth, depth);
        };
        for (size_t i = first; i < std::min(tokens.size(), first + kBlock); ++i) {
          const Index token = tokens[i], piece = winners[token * units + unit];
          sums[piece].include(d_values.row(token)[unit], inputs.row(token));
          if (sums[piece].full()) flush(piece);
        }
        for (Index piece = 0; piece < pool; ++piece) flush(piece);
      }
  }
};

// The tokens that have a gradient, which padding and settled iterations do not. At 16 bits, nor
// does one whose gradient is 4,096 times below the largest, as under a sharp softmax.
inline std::vector<Index> tokens_with_gradient(const Input& d_values, Index first, Index count,
                                               bool sixteen_bit) {
  std::vector<float> squares(count);
  float largest = 0;
  for (Index i = 0; i < count; ++i) {
    const float* row = d_values.row(first + i);
    squares[i] = sum_lanes(d_values.width(), [&](auto at) { return at.load(row) * at.load(row); });
    if (std::isfinite(squares[i])) largest = std::max(largest, squares[i]);
  }
  std::vector<Index> tokens;
  for (Index i = 0; i < count; ++i)
    if (!(squares[i] <= (sixteen_bit ? largest * 0x1p-24f : 0))) tokens.push_back(first + i);
  return tokens;
}

inline void maxout_back(Call& call) {
  const Input inputs = call.input("inputs", {kAny, kAny, kAny});
  const Index batch = inputs.shape[0], time = inputs.shape[1];
  const Input kernel = call.input("kernel", {kAny, kAny, kAny, inputs.width()});
  const Index kernels = kernel.shape[0], pool = kernel.shape[1], units = kernel.shape[2];
  require(kernels == 1 || kernels == batch, "there must be one kernel, or one for each row");
  const int32_t* winners = call.counts("winners", {batch, time, units}, pool - 1);
  const Input d_values = call.input("d_values", {batch, time, units});
  const bool sixteen_bit = call.scalar<bool>("sixteen_bit");
  const Output d_inputs = call.zeros(inputs.shape);
  const Output d_kernel = call.zeros(kernel.shape);
  const Output d_offsets = call.zeros({batch, pool, units});

  const MaxoutBack back{inputs, d_values, winners, pool};
  for (Index k = 0; k < kernels; ++k) {
    const Index count = batch / kernels * time;
    const auto tokens = tokens_with_gradient(d_values, k * count, count, sixteen_bit);
    back.to_inputs(tokens, kernel.row(k * pool * units), d_inputs);
    back.to_kernel(tokens, d_kernel.row(k * pool * units));
    for (Index token : tokens)
      for (Index unit = 0; unit < units; ++unit)
        d_offsets.row(token / time * pool)[back.winning_row(token, unit)] +=
            d_values.row(token)[unit];
  }
}

}  // namespace spanreader
