// 1 coalescing: neighbouring threads take different pixels, not channels
// 2 instructions: the place is worked out by 64-bit divisions
// 3 latency: the loops over the window are not unrolled
// 4 atomics: each element of the window is added to the output
// 5 local-memory: the window is gathered in an array indexed at run time
// 6 occupancy: blocks of one warp
#include "edit.h"
constexpr int SIDE = 512, CHANNELS = 64, W = 4, OUT = SIDE / W, T = E == 6 ? 32 : 256;

__global__ void pool(const float* __restrict__ a, float* y, long long channels, long long out, int area) {
  int i = blockIdx.x * T + threadIdx.x;
  if (E == 1) i = i % (OUT * OUT) * CHANNELS + i / (OUT * OUT);
  int c = E == 2 ? i % channels : i % CHANNELS, column = E == 2 ? i / channels % out : i / CHANNELS % OUT;
  int row = E == 2 ? i / channels / out : i / CHANNELS / OUT;
  float window[W * W], sum = 0;
  if (E == 4) y[i] = 0;
#pragma unroll(E == 3 ? 1 : W * W)
  for (int k = 0; k < W * W; ++k) {
    float x = a[((row * W + k / W) * SIDE + column * W + k % W) * CHANNELS + c] / (W * W);
    if (E == 4) atomicAdd(y + i, x);
    else if (E == 5) window[k] = x;
    else sum += x;
  }
  if (E == 5)
    for (int k = 0; k < area; ++k) sum += window[k];
  if (E != 4) y[i] = sum;
}

RUN {
  pool<<<OUT * OUT * CHANNELS / T, T, 0, stream>>>(a, y, CHANNELS, OUT, W * W);
  return cudaGetLastError();
}
