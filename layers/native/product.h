// Single-threaded matrix products, for a right-hand matrix that is small or used many times.
//
// Layout. The right-hand matrix is packed into panels of kPanel columns, each panel contiguous and
// row-major, so that the innermost loop reads it as one stream. A tile of kTileRows x kPanel sums
// stays in registers for the whole depth.
#pragma once

#include "folding.h"

namespace spanreader {

constexpr int kTileRows = kRegisters / 4;
constexpr int kTileVectors = 3;
constexpr int kPanel = kTileVectors * kLanes;

// Where a product goes: a row-major block that is overwritten, or added to.
struct Target {
  float* data;
  Index row_stride;
  bool accumulate;
};

// What the integers of a tile's rows and columns are worth.
struct Units {
  const float *rows, *columns;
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
                                     Units units, Target target) {
  if constexpr (Rows > 1)
    if (left.rows < Rows)
      return multiply_tile<Folded, Rows - 1, Vectors>(left, panel, columns, units, target);
  if constexpr (Vectors > 1)
    if (columns <= (Vectors - 1) * kLanes)
      return multiply_tile<Folded, Rows, Vectors - 1>(left, panel, columns, units, target);

  for (int row = 0; row < Rows; ++row) prefetch(target.data + row * target.row_stride, columns);
  Sums<Folded> sums[Rows][Vectors] = {};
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
      Vector sum = __builtin_convertvector(sums[row][v], Vector);
      if constexpr (Folded && kScaled)
        sum = sum * units.rows[row] * Lanes<kLanes>{v * kLanes}.load(units.columns);
      if (v + 1 < Vectors || columns == Vectors * kLanes)
        put(Lanes<kLanes>{0}, out, sum, target.accumulate);
      else
        put_some(out, sum, columns - v * kLanes, target.accumulate);
    }
}

class PackedMatrix {
 public:
  explicit PackedMatrix(bool sixteen_bit) : folded_(sixteen_bit && kFolds) {}

  void pack(Matrix right) {
    const Index half = (right.rows + 1) / 2;
    depth_ = folded_ ? half : right.rows;
    columns_ = right.columns;
    float* panels = panels_.reserve((columns_ + kPanel - 1) / kPanel * kPanel * depth_);
    const auto line = [&](Index k, Index first) { return panels + first * depth_ + k * kPanel; };
    if (folded_) column_scales_.measure(right);
    const float* gains = column_scales_.gains();

    if (right.column_stride == 1) {
      // Row by row: this may be a large gradient, which only a sequential read fetches quickly.
      for (Index k = 0; k < depth_; ++k)
        for (Index first = 0; first < columns_; first += kPanel) {
          const Index count = std::min<Index>(kPanel, columns_ - first);
          const float* high = k + half < right.rows ? right.at(k + half, first) : nullptr;
          if (folded_)
            fold_line<true>(line(k, first), right.at(k, first), high, count, gains + first);
          else
            copy(line(k, first), right.at(k, first), count);
        }
    } else {
      if (folded_) right = fold_rows(right, gains, words_);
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
    const auto kernel = folded_ ? multiply_tile<kFolds> : multiply_tile<false>;
    // A transposed matrix is folded in wide blocks, so that its lines are read whole.
    const Index block_rows = left.column_stride == 1 ? kTileRows : 240;
    for (Index top = 0; top < left.rows; top += block_rows) {
      Matrix block = left.some_rows(top, block_rows);
      if (left.column_stride == 1)
        for (Index row = top + block_rows; row < std::min(left.rows, top + 2 * block_rows); ++row)
          prefetch(left.at(row, 0), left.columns);
      if (folded_) {
        row_scales_.measure(block.transposed());
        block = fold_rows(block.transposed(), row_scales_.gains(), words_).transposed();
      }
      for (Index row = 0; row < block.rows; row += kTileRows)
        for (Index first = 0; first < columns_; first += kPanel) {
          float* corner = target.data + (top + row) * target.row_stride + first;
          kernel(block.some_rows(row, kTileRows), panels_.vectors() + first / kLanes * depth_,
                 std::min<Index>(kPanel, columns_ - first),
                 {row_scales_.units() + row, column_scales_.units() + first},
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
  Scales row_scales_, column_scales_;
};

}  // namespace spanreader
