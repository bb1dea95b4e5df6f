// 1 local-memory: the point is indexed in a loop that is not unrolled
// 2 instructions: a square root for each centre
// 3 bank-conflicts: each lane starts at another centre
// 4 fp64: double distances
// 5 traffic: the centres are read from global memory, past the first cache
// 6 divergence: the two halves of a warp scan the centres in opposite orders
#include "edit.h"
constexpr int N = 1 << 18, D = 16, CENTRES = 128, T = 256;

__global__ void nearest(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ y) {
  __shared__ float centres[CENTRES * D];
  for (int i = threadIdx.x; i < CENTRES * D; i += T) centres[i] = b[i];
  int i = blockIdx.x * T + threadIdx.x;
  float x[D], best = 1e9f;
  for (int d = 0; d < D; ++d) x[d] = a[d * N + i];
  __syncthreads();
  auto visit = [&](int c) {
    DoubleIn<4> sum = 0;
#pragma unroll(E == 1 ? 1 : D)
    for (int d = 0; d < D; ++d) {
      DoubleIn<4> gap = x[d] - (E == 5 ? __ldcg(b + c * D + d) : centres[c * D + d]);
      sum += gap * gap;
    }
    best = fminf(best, E == 2 ? sqrtf(sum) : float(sum));
  };
  if (E == 6 && threadIdx.x & 16)
    for (int c = CENTRES - 1; c >= 0; --c) visit(c);
  else
    for (int c = 0; c < CENTRES; ++c) visit(E == 3 ? (c + threadIdx.x) % CENTRES : c);
  y[i] = E == 2 ? best : sqrtf(best);
}

RUN {
  nearest<<<N / T, T, 0, stream>>>(a, b, y);
  return cudaGetLastError();
}
