// 1 bank-conflicts: the input tile's rows are not padded
// 2 latency: two stages of copies, not four
// 3 coalescing: the input is copied in pieces of 4 bytes, four in a row for each thread
// 4 atomics: the columns are split in two, and the halves are added to a cleared output
// 5 occupancy: 90 KB of unused shared memory
// 6 barriers: a second barrier ends each step
#include "edit.h"
#include <cuda_pipeline.h>
constexpr int ROWS = 16384, K = 1024, RANK = 8, B = 32, S = 64, T = 128, P = E == 1 ? S : S + 4, STAGES = E == 2 ? 2 : 4, SPLIT = E == 4 ? 2 : 1;

__global__ void clear(float* y) { y[blockIdx.x * 256 + threadIdx.x] = 0; }

// The down projection of an adapter. A lane takes a row, and a warp two of the ranks.
__global__ void project(const float* __restrict__ a, const float* __restrict__ b, float* y, int k) {
  __shared__ __align__(16) float x[STAGES][B * P], w[STAGES][RANK * S];
  int t = threadIdx.x, steps = k / S / SPLIT, lane = t % 32, rank = t / 32 * 2;
  auto fetch = [&](int step) {
    if (step < steps) {
      int c = t % 16 * 4, from = (blockIdx.y * steps + step) * S + c;
      for (int j = 0; j < 4; ++j) {
        int r = j * 8 + t / 16;
        for (int e = 0; e < (E == 3 ? 4 : 1); ++e) __pipeline_memcpy_async(&x[step % STAGES][r * P + c + e], a + (blockIdx.x * B + r) * k + from + e, E == 3 ? 4 : 16);
      }
      __pipeline_memcpy_async(&w[step % STAGES][4 * t], b + t / 16 * k + from, 16);
    }
    __pipeline_commit();
  };
  for (int s = 0; s < STAGES - 1; ++s) fetch(s);
  float sum[2] = {};
  for (int s = 0; s < steps; ++s) {
    __pipeline_wait_prior(STAGES - 2);
    __syncthreads();
    fetch(s + STAGES - 1);
#pragma unroll
    for (int c = 0; c < S; c += 4) {
      float4 p = *(const float4*)&x[s % STAGES][lane * P + c];
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        float4 q = *(const float4*)&w[s % STAGES][(rank + r) * S + c];
        sum[r] += p.x * q.x + p.y * q.y + p.z * q.z + p.w * q.w;
      }
    }
    if (E == 6) __syncthreads();
  }
  float* to = y + (blockIdx.x * B + lane) * RANK + rank;
  if (E == 4) atomicAdd(to, sum[0]), atomicAdd(to + 1, sum[1]);
  else *(float2*)to = make_float2(sum[0], sum[1]);
}

RUN {
  int unused = E == 5 ? 90 << 10 : 0;
  if (unused) cudaFuncSetAttribute(project, cudaFuncAttributeMaxDynamicSharedMemorySize, unused);
  if (E == 4) clear<<<ROWS * RANK / 256, 256, 0, stream>>>(y);
  project<<<dim3(ROWS / B, SPLIT), T, unused, stream>>>(a, b, y, K);
  return cudaGetLastError();
}
