// Vector arithmetic in GCC/Clang vector types: one source for AVX-512, AVX2, SSE and NEON.
#pragma once

#include <cstdint>
#include <cstring>

namespace spanreader {

using Index = int64_t;

#if defined(__AVX512F__)
constexpr int kLanes = 16, kRegisters = 32;
#elif defined(__AVX__)
constexpr int kLanes = 8, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kLanes = 4, kRegisters = 32;
#else
constexpr int kLanes = 4, kRegisters = 16;
#endif

// N neighbouring elements of a row, from `offset` on.
template <int N>
struct Lanes {
  typedef float Floats __attribute__((vector_size(4 * N)));
  typedef uint32_t Bits __attribute__((vector_size(4 * N)));
  static constexpr int kCount = N;
  Index offset;

  Floats load(const float* row) const {
    Floats value;
    std::memcpy(&value, row + offset, sizeof value);
    return value;
  }
  template <class Element, class Vector>
  void store(Element* row, Vector value) const {
    static_assert(sizeof value == N * sizeof(Element));
    std::memcpy(row + offset, &value, sizeof value);
  }
  void add(float* row, Floats value) const { store(row, load(row) + value); }
};

using Vector = Lanes<kLanes>::Floats;

// Covers a row with the widest vectors that fit, then narrower ones, so that no size needs
// padding and nothing past the row is touched.
template <int N = kLanes, class Body>
inline __attribute__((always_inline)) void for_lanes(Index size, Body body, Index offset = 0) {
  for (; offset + N <= size; offset += N) body(Lanes<N>{offset});
  if constexpr (N > 1) for_lanes<(N > 4 ? 4 : 1)>(size, body, offset);
}

// The sum of `term` over a row.
template <class Term>
inline float sum_lanes(Index size, Term term) {
  float partial[kLanes] = {};
  for_lanes(size, [&](auto at) { decltype(at){0}.add(partial, term(at)); });
  float total = 0;
  for (float value : partial) total += value;
  return total;
}

inline void copy(float* target, const float* source, Index size) {
  for_lanes(size, [&](auto at) { at.store(target, at.load(source)); });
}

inline void add(float* sum, const float* a, const float* b, Index size) {
  for_lanes(size, [&](auto at) { at.store(sum, at.load(a) + at.load(b)); });
}

// Asks for a row ahead of its use, where the hardware cannot guess the order.
inline void prefetch(const float* row, Index size) {
  for (Index i = 0; i < size; i += 16) __builtin_prefetch(row + i, 0, 2);
}

// target += scale * source
inline void add_scaled(float* target, float scale, const float* source, Index size) {
  for_lanes(size, [&](auto at) { at.add(target, scale * at.load(source)); });
}

// Lambert's continued fraction, cut after eleven terms. It reaches 1 at the limit, and is within
// 1e-6 of tanh everywhere. NaN stays NaN.
template <class V>
inline V fast_tanh(V x) {
  const V limit = V{} + 7.6224f;
  x = x > limit ? limit : x;
  x = x < -limit ? -limit : x;
  const V s = x * x;
  const V above =
      ((((s + 2145.f) * s + 675675.f) * s + 64324260.f) * s + 1964187225.f) * s + 13749310575.f;
  const V below =
      ((((66.f * s + 45045.f) * s + 7567560.f) * s + 413513100.f) * s + 6547290750.f) * s +
      13749310575.f;
  return x * above / below;
}

template <class V>
inline V sigmoid(V x) {
  return 0.5f * fast_tanh(0.5f * x) + 0.5f;
}

}  // namespace spanreader
