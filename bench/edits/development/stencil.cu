// 1 coalescing: neighbouring threads take neighbouring rows
// 2 traffic: the two directions are summed by a kernel each
// 3 fp64: double weights
// 4 instructions: the edges wrap by a remainder of a run-time size
// 5 occupancy: blocks of one warp
// 6 latency: the loop over rows is not unrolled
#include "edit.h"
constexpr int N = 4096, EACH = 8, T = E == 5 ? 32 : 128, REACH = 2;

__global__ void stencil(const float* __restrict__ a, float* __restrict__ y, int n, int pass) {
  int u = blockIdx.x * T + threadIdx.x;
  auto wrap = [&](int i) { return E == 4 ? (i + n) % n : i & (N - 1); };
#pragma unroll(E == 6 ? 1 : EACH)
  for (int j = 0; j < EACH; ++j) {
    int v = blockIdx.y * EACH + j, r = E == 1 ? u : v, c = E == 1 ? v : u;
    float sum = E == 2 && pass ? y[r * N + c] : 0;
    for (int d = -REACH; d <= REACH; ++d) {
      if (E != 2 || pass == 0) sum += DoubleIn<3>(0.1) * a[r * N + wrap(c + d)];
      if (E != 2 || pass == 1) sum += DoubleIn<3>(0.1) * a[wrap(r + d) * N + c];
    }
    y[r * N + c] = sum;
  }
}

RUN {
  for (int pass = 0; pass < (E == 2 ? 2 : 1); ++pass) stencil<<<dim3(N / T, N / EACH), T, 0, stream>>>(a, y, N, pass);
  return cudaGetLastError();
}
