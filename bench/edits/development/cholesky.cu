// 1 local-memory: the loop over the columns is not unrolled
// 2 fp64: the factor is held in doubles
// 3 instructions: a square root and divisions in place of rsqrtf
// 4 coalescing: each thread stores its own solution, without the exchange
// 5 bank-conflicts: the exchange is not padded
// 6 occupancy: a bound of 16 blocks for each multiprocessor, which leaves 32 registers
#include "edit.h"
constexpr int SYSTEMS = 3 << 17, M = 8, T = 128, PITCH = E == 5 ? M : M + 1;
using Real = DoubleIn<2>;
__device__ constexpr int at(int r, int c) { return r * (r + 1) / 2 + c; }

__global__ void __launch_bounds__(T, E == 6 ? 16 : 1) cholesky(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ y, int systems) {
  __shared__ float exchange[T * PITCH];
  int t = threadIdx.x, s = blockIdx.x * T + t;
  Real l[M * (M + 1) / 2], x[M];
#pragma unroll
  for (int k = 0; k < M * (M + 1) / 2; ++k) l[k] = a[k * systems + s];
  for (int r = 0; r < M; ++r) x[r] = b[r * systems + s] * M, l[at(r, r)] += M;
  auto over = [](Real v, Real pivot) { return E == 3 ? v / pivot : v * pivot; };
#pragma unroll(E == 1 ? 1 : M)
  for (int c = 0; c < M; ++c) {
    Real pivot = l[at(c, c)] = E == 3 ? sqrt(l[at(c, c)]) : rsqrt(l[at(c, c)]);
    x[c] = over(x[c], pivot);
#pragma unroll
    for (int r = 0; r < M; ++r)
      if (r > c) {
        Real v = l[at(r, c)] = over(l[at(r, c)], pivot);
        x[r] -= v * x[c];
#pragma unroll
        for (int k = 0; k < M; ++k)
          if (k > c && k <= r) l[at(r, k)] -= v * l[at(k, c)];
      }
  }
#pragma unroll
  for (int r = M - 1; r >= 0; --r) {
#pragma unroll
    for (int k = 0; k < M; ++k)
      if (k > r) x[r] -= l[at(k, r)] * x[k];
    x[r] = over(x[r], l[at(r, r)]);
    if (E == 4) y[s * M + r] = x[r];
    else exchange[t * PITCH + r] = x[r];
  }
  if (E == 4) return;
  __syncthreads();
  for (int j = 0; j < M; ++j) y[blockIdx.x * T * M + j * T + t] = exchange[(j * T + t) / M * PITCH + t % M];
}

RUN {
  cholesky<<<SYSTEMS / T, T, 0, stream>>>(a, b, y, SYSTEMS);
  return cudaGetLastError();
}
