// 1 instructions: the row and column come from a 64-bit division
// 2 traffic: the two gradients are written by two launches
// 3 coalescing: each thread takes 8 vectors in a row
// 4 fp64: the sigmoid is taken in double
// 5 divergence: the sigmoid has a branch for each sign
// 6 occupancy: 72 KB of unused shared memory
#include "edit.h"
#include <cuda_fp16.h>
constexpr int ROWS = 2816, WIDE = 688, T = 256, EACH = 8;
struct __align__(16) Four { float h[4]; };

// The gate and the value lie side by side in each row. The incoming gradient is rounded to half precision.
template <int PARTS> __global__ void backward(const float4* __restrict__ a, const float4* __restrict__ b, Four* __restrict__ y, long long wide) {
#pragma unroll 2
  for (int j = 0; j < EACH; ++j) {
    unsigned i = blockIdx.x * T * EACH + (E == 3 ? threadIdx.x * EACH + j : j * T + threadIdx.x);
    unsigned row = E == 1 ? i / wide : i / WIDE, at = i + row * WIDE;
    float4 g = a[at], u = a[at + WIDE], d = b[i];
    float gate[4] = {g.x, g.y, g.z, g.w}, value[4] = {u.x, u.y, u.z, u.w}, grad[4] = {__half(d.x), __half(d.y), __half(d.z), __half(d.w)};
    Four left, right;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      float x = 2 * gate[k] - 1, s;
      if (E == 4) s = 1 / (1 + exp(-double(x)));
      else if (E == 5 && x < 0) s = expf(x) / (1 + expf(x));
      else s = 1 / (1 + expf(-x));
      left.h[k] = grad[k] * value[k] * s * (1 + x * (1 - s)), right.h[k] = grad[k] * x * s;
    }
    if (PARTS & 1) y[at] = left;
    if (PARTS & 2) y[at + WIDE] = right;
  }
}

RUN {
  int unused = E == 6 ? 72 << 10 : 0, blocks = ROWS * WIDE / T / EACH;
  if (unused) cudaFuncSetAttribute(backward<3>, cudaFuncAttributeMaxDynamicSharedMemorySize, unused);
  backward<E == 2 ? 1 : 3><<<blocks, T, unused, stream>>>((const float4*)a, (const float4*)b, (Four*)y, WIDE);
  if (E == 2) backward<2><<<blocks, T, 0, stream>>>((const float4*)a, (const float4*)b, (Four*)y, WIDE);
  return cudaGetLastError();
}
