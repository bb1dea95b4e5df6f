// How the output is cut into tiles, and in which order the blocks take them.
#pragma once

#include "product/problem.h"

namespace kernels::hopper {

constexpr int kTileRows = 128;
constexpr int kStepDepth = 64;  // elements of k: one swizzled row of 128 bytes
constexpr int kRowBytes = kStepDepth * sizeof(Half);

struct Tile {
  int batch, row, column;
};

struct Tiling {
  // The tiles that run together form a patch this high, so that they share operands in L2.
  static constexpr int kBandRows = 16;

  int columns;  // of a tile
  int cluster;  // blocks, one above the other, that share the right operand's tile
  int down, across, count;
  int steps;
  int blocks;

  __device__ Tile tile(unsigned index) const {
    const unsigned in_batch = index % (down * across);
    const unsigned top = in_batch / (kBandRows * across) * kBandRows, in_band = in_batch - top * across;
    const unsigned height = min(unsigned(kBandRows), down - top);
    return {int(index / (down * across)), int(top + in_band % height) * kTileRows, int(in_band / height) * columns};
  }
};

inline Tiling tiling_with(const Extents& extents, int steps, int columns, int multiprocessors) {
  Tiling tiling = {columns, 1, ceil_div(extents.m, kTileRows), ceil_div(extents.n, columns), 0, steps, 0};
  // Sharing pays once the operands' traffic matters, unless an odd last tile would leave many blocks idle.
  const bool pairs_up = tiling.down % 2 == 0 || tiling.down > Tiling::kBandRows;
  if (pairs_up && steps >= 4 && multiprocessors >= 2) tiling.cluster = 2;
  tiling.down = round_up(tiling.down, tiling.cluster);
  tiling.count = extents.batch * tiling.down * tiling.across;
  tiling.blocks = min(tiling.count, multiprocessors / tiling.cluster * tiling.cluster);
  return tiling;
}

// Wide tiles move the fewest operand bytes for each product; narrow ones keep more multiprocessors busy.
inline Tiling choose_tiling(const Extents& extents, int steps, int multiprocessors) {
  Tiling best = {};
  int64_t least_cost = INT64_MAX;
  for (int columns = 256; columns >= 64; columns /= 2) {
    const Tiling tiling = tiling_with(extents, steps, columns, multiprocessors);
    const int64_t cost = int64_t(ceil_div(tiling.count, tiling.blocks)) * (columns + 48);
    if (cost < least_cost) least_cost = cost, best = tiling;
  }
  return best;
}

// Null if the tiles can be counted in an int.
inline const char* tiling_obstacle(const Extents& extents) {
  if (extents.k == 0) return "the warpgroup schedule needs something to sum";
  const double most =
      double(extents.batch) * (ceil_div(extents.m, kTileRows) + Tiling::kBandRows) * ceil_div(extents.n, 64);
  return most > kLargestExtent ? "the warpgroup schedule takes at most 2^30 tiles" : nullptr;
}

}  // namespace kernels::hopper
