// 1 coalescing: blocks of 4 by 64 threads, not 32 by 8
// 2 local-memory: the queue of planes is shifted by a loop that is not unrolled
// 3 occupancy: each block marches through the whole depth
// 4 fp64: the last step of the update is in doubles
// 5 barriers: a barrier after each plane
// 6 traffic: the planes above and below are loaded again, not kept in registers
#include "edit.h"
constexpr int N = 256, DEPTH = 192, R = 2, PLANE = N * N, X = E == 1 ? 4 : 32, Y = 256 / X, MARCH = E == 3 ? DEPTH : 16, START = 4 * PLANE;

// The grid has spare planes at both ends, and rows run on into each other, so no neighbour needs a test.
__global__ void wave(const float* __restrict__ now, const float* __restrict__ before, float* __restrict__ next, int march, float speed) {
  int i = START + blockIdx.z * march * PLANE + (blockIdx.y * Y + threadIdx.y) * N + blockIdx.x * X + threadIdx.x;
  float queue[2 * R + 1];
  for (int k = 1; k <= 2 * R; ++k) queue[k] = now[i + (k - 1 - R) * PLANE];
#pragma unroll 2
  for (int z = 0; z < march; ++z, i += PLANE) {
    if (E == 6) {
      for (int k = 0; k <= 2 * R; ++k) queue[k] = __ldcg(now + i + (k - R) * PLANE);
    } else {
#pragma unroll(E == 2 ? 1 : 2 * R)
      for (int k = 0; k < 2 * R; ++k) queue[k] = queue[k + 1];
      queue[2 * R] = now[i + R * PLANE];
    }
    float laplacian = -7.5f * queue[R];
#pragma unroll
    for (int k = 1; k <= R; ++k) laplacian += (k == 1 ? 4.f / 3 : -1.f / 12) * (now[i - k] + now[i + k] + now[i - k * N] + now[i + k * N] + queue[R - k] + queue[R + k]);
    next[i] = DoubleIn<4>(2) * queue[R] - before[i] + DoubleIn<4>(speed) * laplacian;
    if (E == 5) __syncthreads();
  }
}

RUN {
  wave<<<dim3(N / X, N / Y, DEPTH / MARCH), dim3(X, Y), 0, stream>>>(a, b, y, MARCH, 0.1f);
  return cudaGetLastError();
}
