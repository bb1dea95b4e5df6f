// 1 bank-conflicts: a bone's matrix is padded from three vectors to four
// 2 traffic: the bones are read from global memory, not from a copy in shared memory
// 3 local-memory: the loop over a vertex's bones is not unrolled
// 4 divergence: bones of no weight are skipped
// 5 atomics: each block adds its count of vertices to a global counter
// 6 occupancy: a grid of two blocks for each multiprocessor, not eight
#include "edit.h"
constexpr int VERTICES = 1 << 21, BONES = 128, T = 256, P = E == 1 ? 4 : 3;
__device__ unsigned skinned;

__global__ void skin(const float4* __restrict__ a, const float4* __restrict__ b, float4* __restrict__ y, int n) {
  __shared__ float4 bones[BONES * P];
  if (E != 2) {
    for (int i = threadIdx.x; i < BONES * 3; i += T) bones[i / 3 * P + i % 3] = b[n + i];
    __syncthreads();
  }
  int done = 0;
  for (int i = blockIdx.x * T + threadIdx.x; i < n; i += gridDim.x * T, done += T) {
    float4 p = a[i], w = a[n + i], k = b[i];
    float weights[4] = {w.x + 0.1f, w.y, fmaxf(w.z - 0.3f, 0), fmaxf(w.w - 0.6f, 0)}, which[4] = {k.x, k.y, k.z, k.w}, out[3] = {}, total = 0;
#pragma unroll(E == 3 ? 1 : 4)
    for (int j = 0; j < 4; ++j) {
      if (E == 4 && weights[j] == 0) continue;
      int bone = int(which[j] * BONES) % BONES;
      total += weights[j];
#pragma unroll
      for (int r = 0; r < 3; ++r) {
        float4 m = E == 2 ? b[n + bone * 3 + r] : bones[bone * P + r];
        out[r] += weights[j] * (m.x * p.x + m.y * p.y + m.z * p.z + m.w);
      }
    }
    total = 1 / total;
    y[i] = make_float4(out[0] * total, out[1] * total, out[2] * total, p.w);
  }
  if (E == 5 && threadIdx.x == 0) atomicAdd(&skinned, done);
}

RUN {
  skin<<<132 * (E == 6 ? 2 : 8), T, 0, stream>>>((const float4*)a, (const float4*)b, (float4*)y, VERTICES);
  return cudaGetLastError();
}
