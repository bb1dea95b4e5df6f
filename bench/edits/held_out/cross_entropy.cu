// 1 traffic: the maximum is found by a kernel of its own
// 2 fp64: the exponential of a double
// 3 barriers: the block sums after every load
// 4 occupancy: a grid of 128 blocks
// 5 coalescing: each thread reads a stretch of its own
// 6 instructions: a power of e in place of the exponential
#include "edit.h"
constexpr int ROWS = 4096, COLUMNS = 4096, T = 256, EACH = COLUMNS / T;

__device__ float block_max(float v) {
  __shared__ float part[T / 32];
  for (int d = 16; d; d /= 2) v = fmaxf(v, __shfl_xor_sync(~0u, v, d));
  if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = v;
  __syncthreads();
  for (int w = 0; w < T / 32; ++w) v = fmaxf(v, part[w]);
  return v;
}

__global__ void row_max(const float* __restrict__ a, float* y) {
  float top = 0;
  for (int j = 0; j < EACH; ++j) top = fmaxf(top, a[blockIdx.x * COLUMNS + j * T + threadIdx.x]);
  top = block_max(top);
  if (threadIdx.x == 0) y[blockIdx.x] = top;
}

__global__ void cross_entropy(const float* __restrict__ a, const float* __restrict__ b, float* y, float e) {
  for (int row = blockIdx.x; row < ROWS; row += gridDim.x) {
    float x[EACH], top = 0, sum = 0;
    for (int j = 0; j < EACH; ++j) top = fmaxf(top, x[j] = a[row * COLUMNS + (E == 5 ? threadIdx.x * EACH + j : j * T + threadIdx.x)]);
    top = E == 1 ? y[row] : block_max(top);
#pragma unroll
    for (int j = 0; j < EACH; ++j) {
      float term = E == 2 ? float(exp(double(x[j] - top))) : E == 6 ? powf(e, x[j] - top) : __expf(x[j] - top);
      sum += E == 3 ? block_sum(term) : term;
    }
    if (E != 3) sum = block_sum(sum);
    if (threadIdx.x == 0) y[row] = logf(sum) + top - a[row * COLUMNS + int(b[row] * (COLUMNS - 1))];
  }
}

RUN {
  if (E == 1) row_max<<<ROWS, T, 0, stream>>>(a, y);
  cross_entropy<<<E == 4 ? 128 : ROWS, T, 0, stream>>>(a, b, y, 2.7182818f);
  return cudaGetLastError();
}
