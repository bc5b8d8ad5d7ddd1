// Dropout in one pass. The mask is a hash of (seed, position), so it is never stored: the same op
// on the gradient is the backward pass.
#pragma once

#include "call.h"

namespace spanreader {

// MurmurHash3's finaliser.
template <class Bits>
inline Bits scramble(Bits x) {
  x = (x ^ (x >> 16)) * 0x85ebca6bu;
  x = (x ^ (x >> 13)) * 0xc2b2ae35u;
  return x ^ (x >> 16);
}

inline void dropout(Call& call) {
  const Input values = call.input("values", {kAny});
  const int64_t* seed = call.input<int64_t>("seed", {2}).data;
  const float rate = call.scalar<float>("rate");
  require(rate >= 0 && rate < 1, "rate must be at least 0 and below 1");
  const Output kept = call.output_over(values);

  const uint32_t key = scramble(scramble(uint32_t(seed[0])) + uint32_t(seed[1])),
                 salt = scramble(~key);
  const uint32_t threshold = double(rate) * 4294967296.0;
  const float scale = 1 / (1 - rate);
  for_lanes(values.size(), [&](auto at) {
    typename decltype(at)::Bits position;
    for (int lane = 0; lane < at.kCount; ++lane) position[lane] = lane;
    const auto draw = scramble((position + uint32_t(key + at.offset)) * 0x9e3779b1u ^ salt);
    const auto scaled = scale * at.load(values.data);
    at.store(kept.data, draw >= threshold ? scaled : decltype(scaled){});
  });
}

}  // namespace spanreader
