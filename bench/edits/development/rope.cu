// 1 fp64: the sine and cosine of a double
// 2 instructions: a power in place of exp2f for the frequency
// 3 latency: the loop over the heads is not unrolled
// 4 coalescing: the two halves of a pair are loaded and stored one by one
// 5 traffic: the input is copied to the output, and rotated there
// 6 occupancy: a grid of 132 blocks
#include "edit.h"
constexpr int TOKENS = 3072, HEADS = 32, PAIRS = 64, T = 256, EACH = HEADS * PAIRS / T;

__global__ void rope(const float* in, float* out, int tokens, float base, int step) {
  int pair = threadIdx.x % PAIRS;
  float frequency = E == 2 ? powf(base, -pair / float(PAIRS)) : exp2f(-pair * (13.287712f / PAIRS));
  for (int token = blockIdx.x; token < tokens; token += gridDim.x) {
    float angle = token % 256 * frequency, s, c;
    if (E == 1) s = sin(double(angle)), c = cos(double(angle));
    else sincosf(angle, &s, &c);
    int first = token * HEADS * PAIRS + threadIdx.x;
    auto load = [&](int i) { return E == 4 ? make_float2(in[2 * i], in[2 * i + step]) : ((const float2*)in)[i]; };
    auto store = [&](int i, float2 v) {
      float p = v.x * c - v.y * s, q = v.x * s + v.y * c;
      if (E == 4) out[2 * i] = p, out[2 * i + step] = q;
      else ((float2*)out)[i] = make_float2(p, q);
    };
    if (E == 3) {
#pragma unroll 1
      for (int j = 0; j < EACH; ++j) store(first + j * T, load(first + j * T));
    } else {
      float2 v[EACH];
      for (int j = 0; j < EACH; ++j) v[j] = load(first + j * T);
      for (int j = 0; j < EACH; ++j) store(first + j * T, v[j]);
    }
  }
}

__global__ void copy(const float4* __restrict__ a, float4* __restrict__ y) { y[blockIdx.x * T + threadIdx.x] = a[blockIdx.x * T + threadIdx.x]; }

RUN {
  if (E == 5) copy<<<TOKENS * HEADS * PAIRS / 2 / T, T, 0, stream>>>((const float4*)a, (float4*)y);
  rope<<<E == 6 ? 132 : TOKENS, T, 0, stream>>>(E == 5 ? y : a, y, TOKENS, 10000, 1);
  return cudaGetLastError();
}
