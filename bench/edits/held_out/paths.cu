// 1 instructions: the exact sine, logarithm and root in place of the fast ones
// 2 fp64: a double literal in the step
// 3 divergence: odd lanes take a loop of their own, with the sign changed twice
// 4 atomics: every 32nd step of each path is added to one total
// 5 local-memory: the path is stored, and averaged afterwards
// 6 occupancy: a grid of 64 blocks
#include "edit.h"
constexpr int N = 1 << 18, STEPS = 128, T = 128;

template <int SIGN> __device__ float average(float price, unsigned state, float* total, int steps) {
  float path[STEPS], sum = 0;
#pragma unroll 4
  for (int s = 0; s < steps; ++s) {
    float u = ((state = state * 1664525u + 1013904223u) >> 8 | 1) * 0x1p-24f;
    float v = ((state = state * 1664525u + 1013904223u) >> 8) * 0x1p-24f * 6.2831853f * SIGN;
    float square = -2 * (E == 1 ? logf(u) : __logf(u)) + 1e-3f;
    float normal = SIGN * (E == 1 ? sqrtf(square) * sinf(v) : square * rsqrtf(square) * __sinf(v));
    price *= 1 + DoubleIn<2>(0.01) * normal;
    if (E == 4 && s % 32 == 0) atomicAdd(total, price);
    if (E == 5) path[s] = price;
    else sum += price;
  }
  if (E == 5)
    for (int s = 0; s < steps; ++s) sum += path[s];
  return sum / STEPS;
}

__global__ void paths(const float* __restrict__ a, float* y, int steps) {
  for (int i = blockIdx.x * T + threadIdx.x; i < N; i += gridDim.x * T)
    y[i] = E == 3 && i % 2 ? average<-1>(a[i], i, y + N, steps) : average<1>(a[i], i, y + N, steps);
}

RUN {
  paths<<<E == 6 ? 64 : N / T, T, 0, stream>>>(a, y, STEPS);
  return cudaGetLastError();
}
