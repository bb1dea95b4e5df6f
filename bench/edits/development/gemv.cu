// 1 coalescing: a thread for each row, in place of a warp
// 2 latency: the loop is not unrolled
// 3 atomics: every product is added to the result
// 4 traffic: the vector is read past the first cache
// 5 occupancy: a grid of 32 blocks
// 6 fp64: a double accumulator
#include "edit.h"
constexpr int ROWS = 16384, COLUMNS = 1024, T = 128, LANES = E == 1 ? 1 : 32;

__global__ void gemv(const float* __restrict__ a, const float* __restrict__ b, float* y) {
  int lane = threadIdx.x % LANES;
  for (int row = (blockIdx.x * T + threadIdx.x) / LANES; row < ROWS; row += gridDim.x * T / LANES) {
    DoubleIn<6> sum = 0;
#pragma unroll(E == 2 ? 1 : 8)
    for (int j = 0; j < COLUMNS; j += LANES) {
      float product = a[row * COLUMNS + j + lane] * (E == 4 ? __ldcg(b + j + lane) : b[j + lane]);
      if (E == 3) atomicAdd(y + row, product);
      sum += product;
    }
    if (E != 1) sum = warp_sum(sum);
    if (E != 3 && lane == 0) y[row] = sum;
  }
}

RUN {
  if (E == 3) cudaMemsetAsync(y, 0, ROWS * sizeof(float), stream);
  gemv<<<E == 5 ? 32 : ROWS * LANES / T, T, 0, stream>>>(a, b, y);
  return cudaGetLastError();
}
