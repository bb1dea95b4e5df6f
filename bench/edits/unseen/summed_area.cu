// 1 barriers: a block scans each row, with two barriers a chunk, in place of a warp
// 2 latency: the walk down the columns is unrolled by 4, not 16
// 3 fp64: the columns' running sums are doubles
// 4 coalescing: a warp walks 8 columns in each of 4 images, not 32 of one
// 5 divergence: the scan's shuffles are followed by a branch, and lane 31 alone works out the carry
// 6 occupancy: the columns are walked by blocks of 32 threads
#include "edit.h"
constexpr int IMAGES = 32, W = 1024, H = 384, T = 256, C = E == 6 ? 32 : 128;

__global__ void across(const float4* __restrict__ a, float4* __restrict__ y, int vectors) {
  __shared__ float ends[T / 32];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32, row = E == 1 ? blockIdx.x : blockIdx.x * 8 + warp;
  float carry = 0;
  for (int c = E == 1 ? threadIdx.x : lane; c < vectors; c += E == 1 ? T : 32) {
    float4 v = a[row * vectors + c];
    v.y += v.x, v.z += v.y, v.w += v.z;
    float sum = v.w;
    for (int d = 1; d < 32; d *= 2) {
      float other = __shfl_up_sync(~0u, sum, d);
      if (E != 5) sum += lane >= d ? other : 0;
      else if (lane >= d) sum += other;
    }
    float before = carry + (sum - v.w);
    if (E == 1) {
      __syncthreads();
      if (lane == 31) ends[warp] = sum;
      __syncthreads();
      for (int k = 0; k < T / 32; ++k) before += k < warp ? ends[k] : 0, carry += ends[k];
    } else if (E == 5) {
      if (lane == 31) carry += sum;
      carry = __shfl_sync(~0u, carry, 31);
    } else carry += __shfl_sync(~0u, sum, 31);
    y[row * vectors + c] = make_float4(v.x + before, v.y + before, v.z + before, v.w + before);
  }
}

__global__ void down(float* y, int h) {
  constexpr int U = E == 2 ? 4 : 16;
  int id = blockIdx.x * C + threadIdx.x;
  int image = E == 4 ? id / (4 * W) * 4 + id / 8 % 4 : id / W, c = E == 4 ? id % (4 * W) / 32 * 8 + id % 8 : id % W;
  float* p = y + image * h * W + c;
  DoubleIn<3> sum = 0;
#pragma unroll 1
  for (int r = 0; r < h; r += U, p += U * W) {
    float v[U];
    for (int j = 0; j < U; ++j) v[j] = p[j * W];
    for (int j = 0; j < U; ++j) p[j * W] = sum += v[j];
  }
}

RUN {
  across<<<IMAGES * H / (E == 1 ? 1 : 8), T, 0, stream>>>((const float4*)a, (float4*)y, W / 4);
  down<<<IMAGES * W / C, C, 0, stream>>>(y, H);
  return cudaGetLastError();
}
