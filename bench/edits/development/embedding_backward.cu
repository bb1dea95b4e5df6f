// 1 atomics: a loop of compare-and-swap in place of the atomic addition
// 2 coalescing: each lane takes eight neighbouring columns
// 3 latency: each element is loaded only after the one before has been added
// 4 divergence: the first lane alone looks the token up, and hands it on
// 5 atomics: every token also counts itself in a table of uses
// 6 traffic: the table is cleared by a kernel that reads it first
#include "edit.h"
constexpr int TOKENS = 32768, WORDS = 8192, D = 256, T = 256, EACH = D / 32;
__device__ unsigned uses[WORDS];

__global__ void clear(float4* table) {
  int i = blockIdx.x * T + threadIdx.x;
  float4 v = E == 6 ? table[i] : float4{1, 1, 1, 1};
  if (v.x != 0 || v.y != 0 || v.z != 0 || v.w != 0) table[i] = {0, 0, 0, 0};
}

__device__ void add(float* to, float v) {
  if (E != 1) return void(atomicAdd(to, v));
  unsigned seen = __float_as_uint(__ldcg(to)), expected;
  do expected = seen, seen = atomicCAS((unsigned*)to, expected, __float_as_uint(__uint_as_float(expected) + v));
  while (seen != expected);
}

__global__ void embedding_backward(const float* __restrict__ up, const float* __restrict__ ids, float* table, int words, float scale) {
  int lane = threadIdx.x % 32, token = (blockIdx.x * T + threadIdx.x) / 32, word = 0;
  if (E != 4 || lane == 0) word = min(int(ids[token] * words), words - 1);
  if (E == 4) word = __shfl_sync(~0u, word, 0);
  if (E == 5 && lane == 0) atomicAdd(uses + word, 1);
  auto column = [&](int j) { return E == 2 ? lane * EACH + j : j * 32 + lane; };
  if (E == 3) {
#pragma unroll 1
    for (int j = 0; j < EACH; ++j) add(table + word * D + column(j), up[token * D + column(j)] * scale);
  } else {
    float g[EACH];
    for (int j = 0; j < EACH; ++j) g[j] = up[token * D + column(j)];
#pragma unroll
    for (int j = 0; j < EACH; ++j) add(table + word * D + column(j), g[j] * scale);
  }
}

RUN {
  clear<<<WORDS * D / 4 / T, T, 0, stream>>>((float4*)y);
  embedding_backward<<<TOKENS * 32 / T, T, 0, stream>>>(a, b, y, WORDS, 16);
  return cudaGetLastError();
}
