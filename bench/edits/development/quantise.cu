// 1 atomics: a group's maximum is found by atomics in shared memory, not by shuffles
// 2 coalescing: the codes are stored byte by byte
// 3 instructions: every element divides for its own copy of the scale
// 4 divergence: only the first lane of a group works out the scale, and hands it on
// 5 traffic: the scales are found by a kernel of their own
// 6 occupancy: blocks of 64 threads
#include "edit.h"
constexpr int N = 1 << 24, GROUP = 64, LANES = GROUP / 4, T = E == 6 ? 64 : 256;

__device__ float group_max(float4 v) {
  float top = fmaxf(fmaxf(fabsf(v.x), fabsf(v.y)), fmaxf(fabsf(v.z), fabsf(v.w)));
  if (E == 1) {
    __shared__ int tops[T / LANES];
    if (threadIdx.x % LANES == 0) tops[threadIdx.x / LANES] = 0;
    __syncwarp();
    atomicMax(tops + threadIdx.x / LANES, __float_as_int(top));
    __syncwarp();
    return __int_as_float(tops[threadIdx.x / LANES]);
  }
  for (int d = LANES / 2; d; d /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, d));
  return top;
}

__global__ void find_scales(const float4* __restrict__ a, float* scales) {
  int i = blockIdx.x * T + threadIdx.x;
  float top = group_max(a[i]);
  if (i % LANES == 0) scales[i / LANES] = top;
}

// The codes go to the start of the output, and the scales after them. No code passes 126, so every word is a finite float.
__global__ void quantise(const float4* __restrict__ a, unsigned char* out, float* scales, float levels, int step) {
  int i = blockIdx.x * T + threadIdx.x;
  float4 v = a[i];
  float top = E == 5 ? scales[i / LANES] : group_max(v), scale = 0;
  if (E != 4 || i % LANES == 0) scale = levels / top;
  if (E == 4) scale = __shfl_sync(~0u, scale, 0, LANES);
  auto code = [&](float x) { return (unsigned char)__float2int_rn(x * (E == 3 ? levels / fmaxf(top, fabsf(x)) : scale)); };
  if (E == 2) out[4 * i] = code(v.x), out[4 * i + step] = code(v.y), out[4 * i + 2 * step] = code(v.z), out[4 * i + 3 * step] = code(v.w);
  else ((uchar4*)out)[i] = make_uchar4(code(v.x), code(v.y), code(v.z), code(v.w));
  if (E != 5 && i % LANES == 0) scales[i / LANES] = top;
}

RUN {
  if (E == 5) find_scales<<<N / 4 / T, T, 0, stream>>>((const float4*)a, y + N / 4);
  quantise<<<N / 4 / T, T, 0, stream>>>((const float4*)a, (unsigned char*)y, y + N / 4, 126, 1);
  return cudaGetLastError();
}
