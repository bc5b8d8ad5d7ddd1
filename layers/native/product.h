// Single-threaded matrix products, for a right-hand matrix that is small or used many times.
//
// Layout. The right-hand matrix is packed into panels of kPanel columns, each panel contiguous and
// row-major, so that the innermost loop reads it as one stream. A tile of kTileRows x kPanel sums
// stays in registers for the whole depth.
//
// bfloat16. Depth k and depth k + depth/2 are rounded and folded into one 32-bit word, on both
// sides. The same loops then run over half the depth, with an instruction that multiplies both
// halves of a word and adds them in float32.
#pragma once

#include <algorithm>
#include <memory>

#include "simd.h"

#if defined(__AVX512BF16__)
#include <immintrin.h>
#endif

namespace spanreader {

#if defined(__AVX512BF16__)
constexpr bool kHasBfloat16 = true;
#else
constexpr bool kHasBfloat16 = false;
#endif

constexpr int kTileRows = kRegisters / 4;
constexpr int kTileVectors = 3;
constexpr int kPanel = kTileVectors * kLanes;

// A view in which one of the two strides is 1.
struct Matrix {
  const float* data;
  Index rows, columns, row_stride, column_stride;

  static Matrix dense(const float* data, Index rows, Index columns) {
    return {data, rows, columns, columns, 1};
  }
  const float* at(Index row, Index column) const {
    return data + row * row_stride + column * column_stride;
  }
  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  Matrix some_rows(Index first, Index most) const {
    return {at(first, 0), std::min(most, rows - first), columns, row_stride, column_stride};
  }
  Matrix some_columns(Index first, Index most) const {
    return transposed().some_rows(first, most).transposed();
  }
};

// Aligned memory that grows, and is never cleared.
class Scratch {
 public:
  float* reserve(Index floats) {
    if (floats > capacity_) vectors_.reset(new Vector[floats / kLanes + 1]);
    capacity_ = std::max(capacity_, floats);
    return reinterpret_cast<float*>(vectors_.get());
  }
  const Vector* vectors() const { return vectors_.get(); }

 private:
  std::unique_ptr<Vector[]> vectors_;
  Index capacity_ = 0;
};

// words[i] = bfloat16(low[i]) | bfloat16(high[i]) << 16. A null `high` stands for zeros.
inline void fold_line(float* words, const float* low, const float* high, Index size) {
  for_lanes(size, [&](auto at) {
    using Bits = typename decltype(at)::Bits;
    const Bits upper = high ? (Bits)at.load(high) : Bits{};
    at.store(words, (((Bits)at.load(low) + 0x8000u) >> 16) | ((upper + 0x8000u) & 0xffff0000u));
  });
}

// Folds the lower half of the rows onto the upper half.
inline Matrix fold_rows(Matrix source, Scratch& scratch) {
  const Index half = (source.rows + 1) / 2, pairs = source.rows - half, columns = source.columns;
  float* words = scratch.reserve(half * columns);
  if (source.column_stride == 1) {
    for (Index row = 0; row < half; ++row)
      fold_line(&words[row * columns], source.at(row, 0),
                row < pairs ? source.at(row + half, 0) : nullptr, columns);
    return Matrix::dense(words, half, columns);
  }
  for (Index column = 0; column < columns; ++column) {
    float* line = &words[column * half];
    fold_line(line, source.at(0, column), source.at(half, column), pairs);
    fold_line(line + pairs, source.at(pairs, column), nullptr, half - pairs);
  }
  return Matrix::dense(words, columns, half).transposed();
}

template <bool Folded>
inline Vector multiply_add(Vector sum, float left, Vector right) {
#if defined(__AVX512BF16__)
  if constexpr (Folded)
    return _mm512_dpbf16_ps(sum, (__m512bh)_mm512_set1_ps(left), (__m512bh)right);
#endif
  return sum + left * right;
}

// Where a product goes: a row-major block that is overwritten, or added to.
struct Target {
  float* data;
  Index row_stride;
  bool accumulate;
};

template <class At>
inline void put(At at, float* out, typename At::Floats sum, bool accumulate) {
  at.store(out, accumulate ? at.load(out) + sum : sum);
}

[[gnu::noinline]] inline void put_some(float* out, Vector sum, Index count, bool accumulate) {
  for_lanes(count,
            [&](auto at) { put(at, out, at.load(reinterpret_cast<float*>(&sum)), accumulate); });
}

// Up to kTileRows rows times one panel. Smaller tiles recurse to their own instantiation, so
// rows that have ended cost nothing.
template <bool Folded, int Rows = kTileRows, int Vectors = kTileVectors>
[[gnu::noinline]] void multiply_tile(const Matrix& left, const Vector* panel, Index columns,
                                     Target target) {
  if constexpr (Rows > 1)
    if (left.rows < Rows)
      return multiply_tile<Folded, Rows - 1, Vectors>(left, panel, columns, target);
  if constexpr (Vectors > 1)
    if (columns <= (Vectors - 1) * kLanes)
      return multiply_tile<Folded, Rows, Vectors - 1>(left, panel, columns, target);

  for (int row = 0; row < Rows; ++row) prefetch(target.data + row * target.row_stride, columns);
  Vector sums[Rows][Vectors] = {};
  const float* factors = left.data;
  for (Index k = 0; k < left.columns; ++k, factors += left.column_stride, panel += kTileVectors)
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row)
#pragma GCC unroll 3
      for (int v = 0; v < Vectors; ++v)
        sums[row][v] = multiply_add<Folded>(sums[row][v], factors[row * left.row_stride], panel[v]);

#pragma GCC unroll 8
  for (int row = 0; row < Rows; ++row)
#pragma GCC unroll 3
    for (int v = 0; v < Vectors; ++v) {
      float* out = target.data + row * target.row_stride + v * kLanes;
      if (v + 1 < Vectors || columns == Vectors * kLanes)
        put(Lanes<kLanes>{0}, out, sums[row][v], target.accumulate);
      else
        put_some(out, sums[row][v], columns - v * kLanes, target.accumulate);
    }
}

class PackedMatrix {
 public:
  explicit PackedMatrix(bool bfloat16) : folded_(bfloat16 && kHasBfloat16) {}

  void pack(Matrix right) {
    const Index half = (right.rows + 1) / 2;
    depth_ = folded_ ? half : right.rows;
    columns_ = right.columns;
    float* panels = panels_.reserve((columns_ + kPanel - 1) / kPanel * kPanel * depth_);
    const auto line = [&](Index k, Index first) { return panels + first * depth_ + k * kPanel; };

    if (right.column_stride == 1) {
      // Row by row: this may be a large gradient, which only a sequential read fetches quickly.
      for (Index k = 0; k < depth_; ++k)
        for (Index first = 0; first < columns_; first += kPanel) {
          const Index count = std::min<Index>(kPanel, columns_ - first);
          const float* high = k + half < right.rows ? right.at(k + half, first) : nullptr;
          if (folded_)
            fold_line(line(k, first), right.at(k, first), high, count);
          else
            copy(line(k, first), right.at(k, first), count);
        }
    } else {
      if (folded_) right = fold_rows(right, words_);
      for (Index first = 0; first < columns_; first += kPanel)
        for (Index k = 0; k < depth_; ++k)
          for (Index i = 0; i < std::min<Index>(kPanel, columns_ - first); ++i)
            line(k, first)[i] = *right.at(k, first + i);
    }
    if (const Index used = columns_ % kPanel)
      for (Index k = 0; k < depth_; ++k)
        std::fill_n(line(k, columns_ - used) + used, kPanel - used, 0.f);
  }

  // target = left x this
  void multiply(Matrix left, Target target) {
    const auto kernel = folded_ ? multiply_tile<kHasBfloat16> : multiply_tile<false>;
    // A transposed matrix is folded in wide blocks, so that its lines are read whole.
    const Index block_rows = left.column_stride == 1 ? kTileRows : 240;
    for (Index top = 0; top < left.rows; top += block_rows) {
      Matrix block = left.some_rows(top, block_rows);
      if (left.column_stride == 1)
        for (Index row = top + block_rows; row < std::min(left.rows, top + 2 * block_rows); ++row)
          prefetch(left.at(row, 0), left.columns);
      if (folded_) block = fold_rows(block.transposed(), words_).transposed();
      for (Index row = 0; row < block.rows; row += kTileRows)
        for (Index first = 0; first < columns_; first += kPanel) {
          float* corner = target.data + (top + row) * target.row_stride + first;
          kernel(block.some_rows(row, kTileRows), panels_.vectors() + first / kLanes * depth_,
                 std::min<Index>(kPanel, columns_ - first),
                 {corner, target.row_stride, target.accumulate});
        }
    }
  }

  // target = left x right, in blocks of `right` that stay in the level-2 cache once packed.
  void multiply(Matrix left, Matrix right, Target target) {
    const Index most_depth = folded_ ? 512 : 256, most_columns = 480;
    for (Index first = 0; first < right.columns; first += most_columns)
      for (Index k = 0; k == 0 || k < right.rows; k += most_depth) {
        pack(right.some_columns(first, most_columns).some_rows(k, most_depth));
        multiply(left.some_columns(k, most_depth),
                 {target.data + first, target.row_stride, target.accumulate || k > 0});
      }
  }

 private:
  const bool folded_;
  Index depth_ = 0, columns_ = 0;
  Scratch panels_, words_;
};

}  // namespace spanreader
