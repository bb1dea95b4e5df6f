// 1 barriers: two barriers for each diagonal, not one
// 2 bank-conflicts: the three diagonals are interleaved, four words to a cell
// 3 traffic: the second series is read from global memory
// 4 instructions: the distance is the root of a square
// 5 divergence: the least neighbour is chosen by branches, each with its own call
// 6 fp64: the costs are doubles
#include "edit.h"
constexpr int PAIRS = 4096, L = 128;
using Real = DoubleIn<6>;
__device__ __noinline__ float extend(float cost, float step) { return cost + step; }

// The dynamic time warping distance of each pair of series. A thread has a row, and the block sweeps the diagonals.
__global__ void time_warp(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ y, int length) {
  __shared__ Real costs[4 * (L + 1)];
  __shared__ float series[L];
  int t = threadIdx.x, first = blockIdx.x * L, older = 0, old = 1, now = 2;
  auto cell = [&](int diagonal, int row) -> Real& { return costs[E == 2 ? 4 * row + diagonal : diagonal * (L + 1) + row]; };
  float x = a[first + t];
  if (E != 3) series[t] = b[first + t];
  for (int i = t; i < 4 * (L + 1); i += L) costs[i] = 1e30f;
  __syncthreads();
  Real cost = 1e30f;
  for (int d = 0; d < 2 * length - 1; ++d) {
    int column = d - t;
    if (column >= 0 && column < length) {
      float gap = x - (E == 3 ? b[first + column] : series[column]), step = E == 4 ? sqrtf(gap * gap) : fabsf(gap);
      Real up = cell(old, t), corner = d ? cell(older, t) : 0;
      if (E != 5) cost = min(min(up, corner), cost) + step;
      else if (corner <= up && corner <= cost) cost = extend(corner, step);
      else if (up <= cost) cost = extend(step, up);
      else cost += step;
      if (E != 1) cell(now, t + 1) = cost;
    }
    if (E == 1) {
      __syncthreads();
      if (column >= 0 && column < length) cell(now, t + 1) = cost;
    }
    __syncthreads();
    int spare = older;
    older = old, old = now, now = spare;
  }
  if (t == length - 1) y[blockIdx.x] = cost;
}

RUN {
  time_warp<<<PAIRS, L, 0, stream>>>(a, b, y, L);
  return cudaGetLastError();
}
