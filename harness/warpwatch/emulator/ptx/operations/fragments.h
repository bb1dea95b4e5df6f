// Where the elements of a matrix lie in a warp's registers.
#pragma once
#include "matrices.h"

namespace warpwatch_ptx {

constexpr int warp_lanes = 32, piece_bytes = 16;

constexpr int bits_of(Number type) {
  switch (type) {
    case Number::f64: return 64;
    case Number::f16: case Number::bf16: return 16;
    case Number::e4m3: case Number::e5m2: case Number::s8: case Number::u8: return 8;
    case Number::s4: case Number::u4: return 4;
    default: return 32;
  }
}

// Calls `visit(lane, index, line, start)` for each run. `index` counts the runs that the lane holds.
template <class Visit>
inline void each_run(const Fragment fragment, Visit visit) {
  int index = 0;
  for (int top = 0; top < fragment.lines; top += 8 * fragment.height)
    for (int left = 0; left < fragment.length; left += 4 * fragment.run)
      for (int line = top; line < top + 8 * fragment.height; line += 8, ++index)
        for (int lane = 0; lane < warp_lanes; ++lane)
          visit(lane, index, line + lane / 4, left + lane % 4 * fragment.run);
}

template <class Operands>
inline Operands& of_lane(void* const* lanes, int lane) {
  return *static_cast<Operands*>(lanes[lane]);
}

}  // namespace warpwatch_ptx
