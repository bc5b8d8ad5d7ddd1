// Views of matrices, and the memory in which they are rearranged.
#pragma once

#include <algorithm>
#include <memory>

#include "simd.h"

namespace spanreader {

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
  const float* floats() const { return reinterpret_cast<const float*>(vectors_.get()); }

 private:
  std::unique_ptr<Vector[]> vectors_;
  Index capacity_ = 0;
};

}  // namespace spanreader
