// 1 coalescing: a warp takes a column of 32 rays, not a row
// 2 bank-conflicts: the transfer function's entries are 8 words apart
// 3 divergence: thin samples are skipped by a branch
// 4 latency: the march is not unrolled
// 5 local-memory: the corners are blended by a loop that is not unrolled
// 6 occupancy: blocks of 1024 threads, not 128
#include "edit.h"
#include <cuda_fp16.h>
constexpr int V = 192, W = 512, STEPS = 96, Y = E == 6 ? 32 : 4, GAP = E == 2 ? 8 : 1;
__device__ __align__(16) __half volume[V * V * V];

__global__ void narrow(const float2* a) { ((__half2*)volume)[blockIdx.x * 256 + threadIdx.x] = __float22half2_rn(a[blockIdx.x * 256 + threadIdx.x]); }

__global__ void __launch_bounds__(32 * Y) march(const float* __restrict__ b, float* __restrict__ y, int steps) {
  __shared__ float transfer[66 * GAP];
  int t = threadIdx.y * 32 + threadIdx.x, p = blockIdx.x * 32 + threadIdx.x, q = blockIdx.y * Y + threadIdx.y;
  if (t < 66) transfer[t * GAP] = b[t];
  __syncthreads();
  int column = E == 1 ? q : p, row = E == 1 ? p : q;
  float light = 0, clear = 1;
#pragma unroll(E == 4 ? 1 : 4)
  for (int s = 0; s < steps; ++s) {
    float at[3] = {column * 0.3125f + s * 0.25f, row * 0.3125f + s * 0.125f, s * 1.875f + column * 0.015625f}, part[3], c[8];
    int cell[3];
    for (int k = 0; k < 3; ++k) cell[k] = at[k], part[k] = at[k] - cell[k];
    const __half* corner = volume + (cell[2] * V + cell[1]) * V + cell[0];
#pragma unroll
    for (int k = 0; k < 8; ++k) c[k] = __ldg(corner + k / 4 * V * V + k / 2 % 2 * V + k % 2);
#pragma unroll(E == 5 ? 1 : 3)
    for (int k = 0; k < 3; ++k)
#pragma unroll
      for (int j = 0; j < 4; ++j)
        if (j < 4 >> k) c[j] = c[2 * j] + part[k] * (c[2 * j + 1] - c[2 * j]);
    if (E == 3 && c[0] <= 0.5f) continue;
    int bin = c[0] * 64;
    float low = transfer[bin * GAP], colour = low + (c[0] * 64 - bin) * (transfer[(bin + 1) * GAP] - low);
    float alpha = 1 - __expf(-0.3f * fmaxf(c[0] - 0.5f, 0));
    light += clear * alpha * colour, clear *= 1 - alpha;
  }
  y[row * W + column] = light + clear;
}

RUN {
  narrow<<<V * V * V / 512, 256, 0, stream>>>((const float2*)a);
  march<<<dim3(W / 32, W / Y), dim3(32, Y), 0, stream>>>(b, y, STEPS);
  return cudaGetLastError();
}
