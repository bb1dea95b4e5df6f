// 1 barriers: the reflector is handed round through shared memory, between barriers of the block
// 2 local-memory: the loop over the reflectors is not unrolled
// 3 fp64: the reflector's norm and scale are doubles
// 4 divergence: finished columns skip the update by a branch
// 5 traffic: the reflected rows are stored after every step, not once
// 6 latency: each product is one chain of additions, not four
#include "edit.h"
constexpr int MATRICES = 32768, M = 16, T = 128, CHAINS = E == 6 ? 1 : 4;

// Half a warp finds the triangle of one QR factorisation, with a column in each lane.
__global__ void __launch_bounds__(T) factor(const float* __restrict__ a, float* y) {
  __shared__ float handed[T / M][M + 1];
  int t = threadIdx.x, c = t % M, first = (blockIdx.x * T + t) / M * M * M + c;
  float x[M];
#pragma unroll
  for (int r = 0; r < M; ++r) x[r] = a[first + r * M] + (r == c ? 16 : 0);
#pragma unroll(E == 2 ? 1 : M)
  for (int k = 0; k < M - 1; ++k) {
    float v[M], dots[4] = {}, squares[4] = {};
    if (E == 1) {
      __syncthreads();
#pragma unroll
      for (int r = 0; r < M; ++r)
        if (r >= k && c == k) handed[t / M][r] = x[r];
      __syncthreads();
    }
#pragma unroll
    for (int r = 0; r < M; ++r)
      if (r >= k) v[r] = E == 1 ? handed[t / M][r] : __shfl_sync(~0u, x[r], k, M), dots[r % CHAINS] += v[r] * x[r], squares[r % CHAINS] += v[r] * v[r];
    if (E != 4 || c >= k) {
      DoubleIn<3> norm = sqrt(DoubleIn<3>(squares[0] + squares[1] + (squares[2] + squares[3])));
      float scale = (dots[0] + dots[1] + (dots[2] + dots[3]) + norm * x[k]) / (norm * (norm + v[k]));
      if (c < k) scale = 0;
      v[k] += norm;
#pragma unroll
      for (int r = 0; r < M; ++r)
        if (r >= k) x[r] -= scale * v[r];
    }
    if (E == 5) {
#pragma unroll
      for (int r = 0; r < M; ++r)
        if (r >= k) ((volatile float*)y)[first + r * M] = 32 + (r <= c ? x[r] : 0);
    }
  }
  if (E == 5) return;
#pragma unroll
  for (int r = 0; r < M; ++r) y[first + r * M] = 32 + (r <= c ? x[r] : 0);
}

RUN {
  factor<<<MATRICES * M / T, T, 0, stream>>>(a, y);
  return cudaGetLastError();
}
