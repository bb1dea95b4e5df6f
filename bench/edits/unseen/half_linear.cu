// 1 bank-conflicts: the tiles' rows are not padded
// 2 latency: each copy is awaited at once, so it does not overlap the products
// 3 barriers: a barrier after each slice of 16
// 4 coalescing: the results are stored one float at a time, not in pairs
// 5 occupancy: 80 KB of unused shared memory
// 6 atomics: the results are added to a cleared output, ready for a split along K
#include "edit.h"
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
constexpr int M = 2048, K = 1024, B = 128, S = 32, P = E == 1 ? S : S + 8, T = 256;
__device__ __align__(16) __half operands[2 * M * K];

__global__ void narrow(const float2* a, const float2* b) {
  int i = blockIdx.x * T + threadIdx.x;
  ((__half2*)operands)[i] = __float22half2_rn(a[i]), ((__half2*)operands)[M * K / 2 + i] = __float22half2_rn(b[i]);
}

__global__ void __launch_bounds__(T, 2) linear(float* __restrict__ y, int k, int one) {
  __shared__ __align__(16) __half tile[2][2][B * P];
  int t = threadIdx.x, g = t % 32 / 4, q = t % 4 * 2, r0 = t / 128 * 64, c0 = t / 32 % 4 * 32;
  float sum[4][4][4] = {};
  auto fetch = [&](int side, int from) {
    for (int j = 0; j < 2; ++j) {
      int r = j * 64 + t / 4, c = t % 4 * 8;
      __pipeline_memcpy_async(&tile[side][0][r * P + c], operands + (blockIdx.y * B + r) * k + from + c, 16);
      __pipeline_memcpy_async(&tile[side][1][r * P + c], operands + (M + blockIdx.x * B + r) * k + from + c, 16);
    }
    __pipeline_commit();
  };
  fetch(0, 0);
  for (int from = 0, side = 0; from < k; from += S, side ^= 1) {
    __pipeline_wait_prior(0);
    __syncthreads();
    if (from + S < k) fetch(side ^ 1, from + S);
    if (E == 2) __pipeline_wait_prior(0);
#pragma unroll
    for (int s = 0; s < S; s += 16) {
      auto pair = [&](int which, int r, int c) { return *(const unsigned*)&tile[side][which][(r + g) * P + s + q + c]; };
      unsigned right[4][2];
#pragma unroll
      for (int j = 0; j < 4; ++j) right[j][0] = pair(1, c0 + 8 * j, 0), right[j][1] = pair(1, c0 + 8 * j, 8);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        int r = r0 + 16 * i;
        unsigned l0 = pair(0, r, 0), l1 = pair(0, r + 8, 0), l2 = pair(0, r, 8), l3 = pair(0, r + 8, 8);
#pragma unroll
        for (int j = 0; j < 4; ++j)
          asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
              : "+f"(sum[i][j][0]), "+f"(sum[i][j][1]), "+f"(sum[i][j][2]), "+f"(sum[i][j][3])
              : "r"(l0), "r"(l1), "r"(l2), "r"(l3), "r"(right[j][0]), "r"(right[j][1]));
      }
      if (E == 3) __syncthreads();
    }
  }
#pragma unroll
  for (int n = 0; n < 32; ++n) {
    int i = n / 8, j = n / 2 % 4, h = n % 2;
    float *to = y + (blockIdx.y * B + r0 + 16 * i + 8 * h + g) * M + blockIdx.x * B + c0 + 8 * j + q, u = sum[i][j][2 * h], v = sum[i][j][2 * h + 1];
    if (E == 6) atomicAdd(to, u), atomicAdd(to + 1, v);
    else if (E == 4) to[0] = u, to[one] = v;
    else *(float2*)to = make_float2(u, v);
  }
}

__global__ void clear(float4* y) { y[blockIdx.x * T + threadIdx.x] = make_float4(0, 0, 0, 0); }

RUN {
  int unused = E == 5 ? 80 << 10 : 0;
  if (unused) cudaFuncSetAttribute(linear, cudaFuncAttributeMaxDynamicSharedMemorySize, unused);
  narrow<<<M * K / 2 / T, T, 0, stream>>>((const float2*)a, (const float2*)b);
  if (E == 6) clear<<<M * M / 4 / T, T, 0, stream>>>((float4*)y);
  linear<<<dim3(M / B, M / B), T, unused, stream>>>(y, K, 1);
  return cudaGetLastError();
}
