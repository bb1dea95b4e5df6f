// 1 coalescing: a thread for each row, in place of half a warp
// 2 atomics: each lane adds its part to the result
// 3 latency: the loop is not unrolled
// 4 occupancy: blocks of one warp
// 5 traffic: a first kernel stores the products, and a second sums them
// 6 barriers: the lanes' parts are summed in shared memory, with a barrier a step
#include "edit.h"
constexpr int ROWS = 1 << 16, EACH = 128, BAND = 64, LANES = E == 1 ? 1 : 16, T = E == 4 ? 32 : 256;

__device__ float product(const float* __restrict__ a, const float* __restrict__ b, int i) {
  return a[i] * a[ROWS * EACH + i / EACH + int(b[i] * BAND)];
}

__global__ void products(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ y) {
  for (int j = 0; j < 4; ++j) {
    int i = (blockIdx.x * 4 + j) * T + threadIdx.x;
    y[ROWS + i] = product(a, b, i);
  }
}

__global__ void spmv(const float* __restrict__ a, const float* __restrict__ b, float* y) {
  __shared__ float part[T];
  int t = threadIdx.x, row = (blockIdx.x * T + t) / LANES, lane = t % LANES;
  float sum = 0;
#pragma unroll(E == 3 ? 1 : 8)
  for (int j = 0; j < EACH; j += LANES) sum += E == 5 ? y[ROWS + row * EACH + j + lane] : product(a, b, row * EACH + j + lane);
  if (E == 2) return void(atomicAdd(y + row, sum));
  for (int d = LANES / 2; d; d /= 2) {
    if (E == 6) {
      __syncthreads();
      part[t] = sum;
      __syncthreads();
    }
    sum += E == 6 ? part[t ^ d] : __shfl_xor_sync(~0u, sum, d);
  }
  if (lane == 0) y[row] = sum;
}

RUN {
  if (E == 2) cudaMemsetAsync(y, 0, ROWS * sizeof(float), stream);
  if (E == 5) products<<<ROWS * EACH / 4 / T, T, 0, stream>>>(a, b, y);
  spmv<<<ROWS * LANES / T, T, 0, stream>>>(a, b, y);
  return cudaGetLastError();
}
