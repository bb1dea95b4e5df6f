// 1 atomics: the votes go straight to the global accumulator
// 2 instructions: the angle's sine and cosine are worked out for every point
// 3 bank-conflicts: the four angles' bins are interleaved
// 4 occupancy: the points are split in 3 parts, not 24
// 5 divergence: the lanes take the four angles in rotated orders, by a switch
// 6 coalescing: each thread takes a stretch of points of its own
#include "edit.h"
constexpr int POINTS = 3 << 17, ANGLES = 176, BINS = 1024, EACH = 4, T = 256, PARTS = E == 4 ? 3 : 24;

__global__ void clear(float* y) { y[blockIdx.x * T + threadIdx.x] = 0; }

__global__ void vote(const float2* __restrict__ a, float* y, int share) {
  __shared__ int votes[EACH * BINS];
  __shared__ volatile float angles[EACH];
  auto at = [](int k, int bin) { return E == 3 ? bin * EACH + k : k * BINS + bin; };
  int t = threadIdx.x;
  float sine[EACH], cosine[EACH], *own = y + blockIdx.x * EACH * BINS;
  if (t < EACH) angles[t] = (blockIdx.x * EACH + t) * (3.14159265f / ANGLES);
  if (E != 1) for (int i = t; i < EACH * BINS; i += T) votes[i] = 0;
  __syncthreads();
  for (int k = 0; k < EACH; ++k) __sincosf(angles[k], sine + k, cosine + k);
#pragma unroll 2
  for (int j = 0; j < share / T; ++j) {
    float2 p = a[blockIdx.y * share + (E == 6 ? t * (share / T) + j : j * T + t)];
    float u = __fmaf_rn(p.x, 700, -350), v = __fmaf_rn(p.y, 700, -350);
    auto cast = [&](int k) {
      if (E == 2) __sincosf(angles[k], sine + k, cosine + k);
      int bin = __fmaf_rn(u, cosine[k], __fmaf_rn(v, sine[k], 512));
      if (E == 1) atomicAdd(own + k * BINS + bin, 1.f);
      else atomicAdd(votes + at(k, bin), 1);
    };
#pragma unroll
    for (int k = 0; k < EACH; ++k) {
      if (E != 5) cast(k);
      else
        switch ((t + k) % EACH) {
          case 0: cast(0); break;
          case 1: cast(1); break;
          case 2: cast(2); break;
          default: cast(3);
        }
    }
  }
  if (E == 1) return;
  __syncthreads();
  for (int i = t; i < EACH * BINS; i += T) atomicAdd(own + i, float(votes[at(i / BINS, i % BINS)]));
}

RUN {
  clear<<<ANGLES * BINS / T, T, 0, stream>>>(y);
  vote<<<dim3(ANGLES / EACH, PARTS), T, 0, stream>>>((const float2*)a, y, POINTS / PARTS);
  return cudaGetLastError();
}
