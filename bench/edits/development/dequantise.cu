// 1 local-memory: the table is an array of each thread's own
// 2 divergence: the table is in constant memory, where lanes with different codes take turns
// 3 bank-conflicts: the table's entries are eight words apart
// 4 coalescing: the halves are stored in pairs, not eight at once
// 5 fp64: the scale is applied as a double
// 6 instructions: the group is found by a division by its run-time size
#include <cuda_fp16.h>
#include "edit.h"
constexpr int WORDS = 1 << 22, GROUP = 8, T = 256, EACH = 4, APART = E == 3 ? 8 : 1;
__constant__ float levels[16] = {-1.f, -0.7f, -0.53f, -0.39f, -0.28f, -0.18f, -0.09f, 0.f, 0.08f, 0.16f, 0.25f, 0.34f, 0.44f, 0.56f, 0.72f, 1.f};

// A word holds eight codes of four bits.
__global__ void dequantise(const unsigned* __restrict__ packed, const float* __restrict__ scales, __half2* __restrict__ y, int group, int step, float gain) {
  __shared__ float table[16 * APART];
  float own[16];
  if (E == 1)
    for (int k = 0; k < 16; ++k) own[k] = levels[k];
  else if (E != 2) {
    if (threadIdx.x < 16) table[threadIdx.x * APART] = levels[threadIdx.x];
    __syncthreads();
  }
#pragma unroll
  for (int j = 0; j < EACH; ++j) {
    int i = (blockIdx.x * EACH + j) * T + threadIdx.x;
    unsigned word = packed[i] * 2654435761u;
    DoubleIn<5> scale = (scales[i / (E == 6 ? group : GROUP)] + 0.5f) * DoubleIn<5>(gain);
    auto value = [&](int k) {
      int code = word >> 4 * k & 15;
      return float(scale * (E == 1 ? own[code] : E == 2 ? levels[code] : table[code * APART]));
    };
    __align__(16) __half2 pairs[4];
    for (int k = 0; k < 4; ++k) pairs[k] = __floats2half2_rn(value(2 * k), value(2 * k + 1));
    if (E == 4)
      for (int k = 0; k < 4; ++k) y[4 * i + k * step] = pairs[k];
    else ((uint4*)y)[i] = *(uint4*)pairs;
  }
}

RUN {
  dequantise<<<WORDS / T / EACH, T, 0, stream>>>((const unsigned*)a, b, (__half2*)y, GROUP, 1, 2);
  return cudaGetLastError();
}
