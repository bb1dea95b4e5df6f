// 1 traffic: no tile, so every tap reads global memory
// 2 bank-conflicts: each thread takes four neighbouring outputs
// 3 fp64: double accumulators
// 4 divergence: odd and even lanes run the taps in opposite orders
// 5 barriers: a barrier after each tap
// 6 local-memory: the accumulators are indexed in a loop that is not unrolled
#include "edit.h"
constexpr int N = 1 << 22, TAPS = 64, T = 256, EACH = 4, SPAN = T * EACH;

__global__ void fir(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ y) {
  __shared__ float tile[SPAN + TAPS], taps[TAPS];
  int t = threadIdx.x, first = blockIdx.x * SPAN;
  if (E != 1)
    for (int i = t; i < SPAN + TAPS; i += T) tile[i] = a[first + i];
  if (t < TAPS) taps[t] = b[t];
  __syncthreads();
  auto place = [&](int j) { return E == 2 ? t * EACH + j : j * T + t; };
  DoubleIn<3> sum[EACH] = {};
  auto tap = [&](int k) {
#pragma unroll(E == 6 ? 1 : EACH)
    for (int j = 0; j < EACH; ++j) sum[j] += taps[k] * (E == 1 ? a[first + place(j) + k] : tile[place(j) + k]);
    if (E == 5) __syncthreads();
  };
  if (E == 4 && t % 2) {
#pragma unroll 2
    for (int k = TAPS - 1; k >= 0; --k) tap(k);
  } else {
#pragma unroll 2
    for (int k = 0; k < TAPS; ++k) tap(k);
  }
  for (int j = 0; j < EACH; ++j) y[first + place(j)] = sum[j];
}

RUN {
  fir<<<N / SPAN, T, 0, stream>>>(a, b, y);
  return cudaGetLastError();
}
