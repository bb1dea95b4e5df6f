// 1 instructions: the ratio is a division, not a product with the threshold
// 2 divergence: boxes that do not meet leave early
// 3 atomics: each overlap is set in the mask by an atomic, after the word is cleared
// 4 coalescing: the mask is stored by rows, and a second kernel reads it so
// 5 occupancy: blocks of 32 rows, not 128
// 6 local-memory: the two axes are a loop that is not unrolled
#include "edit.h"
constexpr int N = 8192, WORDS = N / 64, T = E == 5 ? 32 : 128;
__device__ unsigned long long mask[N * WORDS];
__device__ int at(int row, int word) { return E == 4 ? row * WORDS + word : word * N + row; }

// The corners are whole pixels, so every test is exact.
__device__ float4 box(float4 v) {
  float x = floorf(v.x * 512), y = floorf(v.y * 512);
  return make_float4(x, y, x + floorf(16 + v.z * 112), y + floorf(16 + v.w * 112));
}

__global__ void overlaps(const float4* __restrict__ a, float threshold) {
  __shared__ float4 others[64];
  __shared__ float areas[64];
  for (int i = threadIdx.x; i < 64; i += T) {
    float4 q = others[i] = box(a[blockIdx.y * 64 + i]);
    areas[i] = (q.z - q.x) * (q.w - q.y);
  }
  __syncthreads();
  int row = blockIdx.x * T + threadIdx.x;
  float4 p = box(a[row]);
  float area = (p.z - p.x) * (p.w - p.y), own[4] = {p.x, p.y, p.z, p.w};
  unsigned long long bits = 0, *to = mask + at(row, blockIdx.y);
  if (E == 3) *to = 0;
#pragma unroll 8
  for (int j = 0; j < 64; ++j) {
    float4 q = others[j];
    if (E == 2 && (q.x >= p.z || q.z <= p.x || q.y >= p.w || q.w <= p.y)) continue;
    float common = 1;
#pragma unroll(E == 6 ? 1 : 2)
    for (int k = 0; k < 2; ++k) common *= fmaxf(fminf(own[k + 2], k ? q.w : q.z) - fmaxf(own[k], k ? q.y : q.x), 0);
    float both = area + areas[j] - common;
    if (E == 1 ? common / both > threshold : common > threshold * both) {
      if (E == 3) atomicOr(to, 1ull << j);
      else bits |= 1ull << j;
    }
  }
  if (E != 3) *to = bits;
}

__global__ void count(float* y) {
  int row = blockIdx.x * 64 + threadIdx.x, n = 0;
#pragma unroll 16
  for (int w = 0; w < WORDS; ++w) n += __popcll(mask[at(row, w)]);
  y[row] = n;
}

RUN {
  overlaps<<<dim3(N / T, WORDS), T, 0, stream>>>((const float4*)a, 0.25f);
  count<<<N / 64, 64, 0, stream>>>(y);
  return cudaGetLastError();
}
