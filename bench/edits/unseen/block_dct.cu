// 1 bank-conflicts: the tile's rows are not padded
// 2 instructions: the quantiser's step is divided by, not multiplied as a reciprocal
// 3 fp64: the transform accumulates in double
// 4 coalescing: each thread stores its row of eight straight to global memory
// 5 occupancy: blocks of one warp
// 6 barriers: the block waits where the warp alone did
#include "edit.h"
constexpr int W = 4096, H = 4096, WARPS = E == 5 ? 1 : 4, P = E == 1 ? 32 : 33;

__device__ __forceinline__ void dct(float (&x)[8]) {
  const float c[9] = {1, .98078528f, .92387953f, .83146961f, .70710678f, .55557023f, .38268343f, .19509032f, 0};
  float out[8];
#pragma unroll
  for (int k = 0; k < 8; ++k) {
    DoubleIn<3> sum = 0;
#pragma unroll
    for (int n = 0; n < 8; ++n) {
      int p = (2 * n + 1) * k % 32, q = p > 16 ? 32 - p : p;
      sum += DoubleIn<3>(x[n]) * (q > 8 ? -c[16 - q] : c[q]);
    }
    out[k] = float(sum) * (k ? 0.5f : 0.35355339f);
  }
#pragma unroll
  for (int k = 0; k < 8; ++k) x[k] = out[k];
}

__global__ void transform(const float* __restrict__ a, float* __restrict__ y, int w, float quality) {
  __shared__ float tiles[WARPS][8 * P];
  float *tile = tiles[threadIdx.y], x[8];
  int lane = threadIdx.x, first = blockIdx.y * 8 * w + (blockIdx.x * WARPS + threadIdx.y) * 32, r = lane % 8, c = lane / 8 * 8;
  auto wait = [] { E == 6 ? __syncthreads() : __syncwarp(); };
  for (int j = 0; j < 8; ++j) x[j] = a[first + j * w + lane];
  dct(x);
  for (int j = 0; j < 8; ++j) tile[j * P + lane] = x[j];
  wait();
  for (int j = 0; j < 8; ++j) x[j] = tile[r * P + c + j];
  dct(x);
#pragma unroll
  for (int j = 0; j < 8; ++j) {
    float step = 1 + quality * (r + j), v = 2 + (E == 2 ? x[j] / step : __fdividef(x[j], step));
    if (E == 4) y[first + r * w + c + j] = v;
    else tile[r * P + c + j] = v;
  }
  if (E == 4) return;
  wait();
  for (int j = 0; j < 8; ++j) y[first + j * w + lane] = tile[j * P + lane];
}

RUN {
  transform<<<dim3(W / 32 / WARPS, H / 8), dim3(32, WARPS), 0, stream>>>(a, y, W, 0.3f);
  return cudaGetLastError();
}
