// Operands of 16 bits, for mixed precision.
//
// Depth k and depth k + depth/2 are rounded and folded into one 32-bit word, on both sides. A
// product's loops then run over half the depth, with an instruction that multiplies both halves of
// a word and adds them in 32 bits.
//
// The halves are bfloat16 where the CPU multiplies those, and integers with AVX512-VNNI or AVX2.
// For integers, each vector along the depth is scaled to a length of 32,000. Then every element
// fits in 16 bits, and by Cauchy-Schwarz no sum can overflow 32.
#pragma once

#include <cmath>
#include <type_traits>

#include "matrix.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

namespace spanreader {

enum class Operands { kFloat32, kBfloat16, kInt16 };  // `bindings.py` names them in this order

#if defined(__AVX512BF16__)
constexpr Operands kFastOperands = Operands::kBfloat16;
#elif defined(__AVX512VNNI__) || (defined(__AVX2__) && !defined(__AVX512F__))
constexpr Operands kFastOperands = Operands::kInt16;
#else
constexpr Operands kFastOperands = Operands::kFloat32;
#endif
constexpr bool kFolds = kFastOperands != Operands::kFloat32;
constexpr bool kScaled = kFastOperands == Operands::kInt16;

// For each column of a matrix, the gain that makes integers of it, and what one of those is worth.
class Scales {
 public:
  void measure(const Matrix& source) {
    float* gains = gains_.reserve(source.columns);
    float* units = units_.reserve(source.columns + kLanes);  // read in whole vectors
    if constexpr (!kScaled) return;
    std::fill_n(units, source.columns + kLanes, 0.f);
    const auto square = [](auto x) { return x * x; };
    if (source.column_stride == 1)
      for (Index row = 0; row < source.rows; ++row)
        for_lanes(source.columns,
                  [&](auto at) { at.add(units, square(at.load(source.at(row, 0)))); });
    else
      for (Index column = 0; column < source.columns; ++column)
        units[column] =
            sum_lanes(source.rows, [&](auto at) { return square(at.load(source.at(0, column))); });
    for (Index column = 0; column < source.columns; ++column) {
      // The floor stands for the squares that underflow.
      units[column] = std::sqrt(units[column] + 1e-32f) / 32000;
      gains[column] = 1 / units[column];
    }
  }
  const float* gains() const { return gains_.floats(); }
  const float* units() const { return units_.floats(); }

 private:
  Scratch gains_, units_;
};

// words[i] = to_16_bits(low[i]) | to_16_bits(high[i]) << 16. A null `high` stands for zeros.
// `gains` has one for each i if `EachItsOwn`, and else one for all.
template <bool EachItsOwn>
inline void fold_line(float* words, const float* low, const float* high, Index size,
                      const float* gains) {
  for_lanes(size, [&](auto at) {
    using Bits = typename decltype(at)::Bits;
    const auto to_16_bits = [&](const float* line) {
      // Adding 1.5 x 2^23 leaves the nearest integer in the low bits.
      if constexpr (!kScaled)
        return ((Bits)at.load(line) + 0x8000u) >> 16;
      else if constexpr (EachItsOwn)
        return (Bits)(at.load(line) * at.load(gains) + 0x1.8p23f) & 0xffffu;
      else
        return (Bits)(at.load(line) * *gains + 0x1.8p23f) & 0xffffu;
    };
    at.store(words, to_16_bits(low) | (high ? to_16_bits(high) << 16 : Bits{}));
  });
}

// Folds the lower half of the rows onto the upper half.
inline Matrix fold_rows(Matrix source, const float* gains, Scratch& scratch) {
  const Index half = (source.rows + 1) / 2, pairs = source.rows - half, columns = source.columns;
  float* words = scratch.reserve(half * columns);
  if (source.column_stride == 1) {
    for (Index row = 0; row < half; ++row)
      fold_line<true>(&words[row * columns], source.at(row, 0),
                      row < pairs ? source.at(row + half, 0) : nullptr, columns, gains);
    return Matrix::dense(words, half, columns);
  }
  for (Index column = 0; column < columns; ++column) {
    float* line = &words[column * half];
    const float* gain = gains + column;
    fold_line<false>(line, source.at(0, column), source.at(half, column), pairs, gain);
    fold_line<false>(line + pairs, source.at(pairs, column), nullptr, half - pairs, gain);
  }
  return Matrix::dense(words, columns, half).transposed();
}

// What a product adds up in.
typedef int32_t Integers __attribute__((vector_size(sizeof(Vector))));
template <bool Folded>
using Sums = std::conditional_t<Folded && kScaled, Integers, Vector>;

template <bool Folded>
inline Sums<Folded> multiply_add(Sums<Folded> sum, float left, Vector right) {
  if constexpr (!Folded) return sum + left * right;
#if defined(__AVX512BF16__)
  else
    return _mm512_dpbf16_ps(sum, (__m512bh)_mm512_set1_ps(left), (__m512bh)right);
#elif defined(__AVX512VNNI__)
  else
    return (Integers)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)_mm512_set1_ps(left),
                                         (__m512i)right);
#elif defined(__AVX2__) && !defined(__AVX512F__)
  else
    return sum + (Integers)_mm256_madd_epi16((__m256i)_mm256_set1_ps(left), (__m256i)right);
#endif
}

}  // namespace spanreader
