// 1 traffic: no tile, so every tap reads global memory
// 2 bank-conflicts: neighbouring lanes take different rows of the tile
// 3 fp64: a double accumulator
// 4 instructions: the filter's size is known only at run time
// 5 occupancy: 64 KB of unused shared memory
// 6 coalescing: the tile is loaded column by column
#include "edit.h"
constexpr int N = 2048, PITCH = N + 32, F = 7, SIDE = 32, SPAN = SIDE + F - 1, T = 256;

__global__ void conv2d(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ y, int f) {
  __shared__ float tile[SPAN][E == 2 ? 40 : 39], filter[F * F];
  int t = threadIdx.x, top = blockIdx.y * SIDE, left = blockIdx.x * SIDE, size = E == 4 ? f : F;
  if (E != 1)
    for (int i = t; i < SPAN * SPAN; i += T) {
      int r = E == 6 ? i % SPAN : i / SPAN, c = E == 6 ? i / SPAN : i % SPAN;
      tile[r][c] = a[(top + r) * PITCH + left + c];
    }
  if (t < F * F) filter[t] = b[t];
  __syncthreads();
  for (int i = t; i < SIDE * SIDE; i += T) {
    int r = E == 2 ? i % SIDE : i / SIDE, c = E == 2 ? i / SIDE : i % SIDE;
    DoubleIn<3> sum = 0;
    for (int u = 0; u < size; ++u)
      for (int v = 0; v < size; ++v) sum += filter[u * size + v] * (E == 1 ? a[(top + r + u) * PITCH + left + c + v] : tile[r + u][c + v]);
    y[(top + r) * N + left + c] = sum;
  }
}

RUN {
  int unused = E == 5 ? 64 << 10 : 0;
  if (unused) cudaFuncSetAttribute(conv2d, cudaFuncAttributeMaxDynamicSharedMemorySize, unused);
  conv2d<<<dim3(N / SIDE, N / SIDE), T, unused, stream>>>(a, b, y, F);
  return cudaGetLastError();
}
