// How the output is cut into tiles, and in which order the blocks take them.
#pragma once

#include "product/divisor.h"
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
  int down, across, count;
  int steps;
  int blocks;
  int left_rows;  // that are copied. The copy engine is slow to fill in zeros, and the other rows' sums are dropped.
  Divisor per_batch, per_band, last_band_rows;

  __device__ Tile tile(int index) const {
    const auto [batch, in_batch] = per_batch.divide(index);
    const auto [band, in_band] = per_band.divide(in_batch);
    const auto [column, row] = band < down / kBandRows ? Divisor::Result{in_band / kBandRows, in_band % kBandRows}
                                                       : last_band_rows.divide(in_band);
    return {batch, (band * kBandRows + row) * kTileRows, column * columns};
  }
};

inline Tiling tiling_with(const Extents& extents, int steps, int columns, int multiprocessors) {
  Tiling tiling = {columns, ceil_div(extents.m, kTileRows), ceil_div(extents.n, columns)};
  tiling.count = extents.batch * tiling.down * tiling.across;
  tiling.steps = steps;
  // As few blocks as need no extra round: the others would only compete for memory and power.
  tiling.blocks = ceil_div(tiling.count, ceil_div(tiling.count, multiprocessors));
  tiling.left_rows = min(extents.m, kTileRows);
  tiling.per_batch = Divisor(tiling.down * tiling.across);
  tiling.per_band = Divisor(Tiling::kBandRows * tiling.across);
  tiling.last_band_rows = Divisor(max(tiling.down % Tiling::kBandRows, 1));
  return tiling;
}

// Wide tiles move the fewest operand bytes for each product; narrow ones keep more multiprocessors busy.
inline Tiling choose_tiling(const Extents& extents, int steps, int multiprocessors) {
  // What a tile costs besides its width, in columns: the left operand, and an epilogue that few steps cannot hide.
  const int overhead = 40 + 128 / steps;
  Tiling best = {};
  int64_t least_cost = INT64_MAX;
  for (int columns = 256; columns >= 64; columns /= 2) {
    const Tiling tiling = tiling_with(extents, steps, columns, multiprocessors);
    const int64_t cost = int64_t(ceil_div(tiling.count, tiling.blocks)) * (columns + overhead);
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
