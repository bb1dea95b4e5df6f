// 1 latency: the eight points are evaluated one after another
// 2 fp64: double arithmetic
// 3 instructions: a product and a sum in place of each fused one
// 4 divergence: a quarter of the lanes at a time
// 5 occupancy: half the blocks, each with twice the work
// 6 barriers: a barrier after each coefficient
#include "edit.h"
constexpr int BLOCKS = 128, T = 128, POINTS = 8, DEGREE = 4096;

__global__ void polynomial(const float* __restrict__ a, float* __restrict__ y, float c, int degree, int turns) {
  for (int i = blockIdx.x * T + threadIdx.x; i < BLOCKS * T; i += gridDim.x * T) {
    DoubleIn<2> x[POINTS], v[POINTS] = {};
    for (int p = 0; p < POINTS; ++p) x[p] = 0.9f * a[p * BLOCKS * T + i];
    auto step = [&](int p) { v[p] = E == 3 ? __fadd_rn(__fmul_rn(v[p], x[p]), c) : v[p] * x[p] + c; };
    for (int turn = 0; turn < turns; ++turn) {
      if (threadIdx.x % turns == turn && E == 1) {
#pragma unroll
        for (int p = 0; p < POINTS; ++p)
#pragma unroll 64
          for (int k = 0; k < degree; ++k) step(p);
      } else if (threadIdx.x % turns == turn) {
#pragma unroll 8
        for (int k = 0; k < degree; ++k) {
          for (int p = 0; p < POINTS; ++p) step(p);
          if (E == 6) __syncthreads();
        }
      }
      __syncwarp();
    }
    for (int p = 0; p < POINTS; ++p) y[p * BLOCKS * T + i] = v[p];
  }
}

RUN {
  polynomial<<<E == 5 ? BLOCKS / 2 : BLOCKS, T, 0, stream>>>(a, y, 0.5f, DEGREE, E == 4 ? 4 : 1);
  return cudaGetLastError();
}
