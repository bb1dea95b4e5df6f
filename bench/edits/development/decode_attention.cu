// 1 latency: one key at a time, not four
// 2 barriers: the warps keep in step, with a barrier after each group of keys
// 3 atomics: the warps' results are merged by atomics in shared memory
// 4 instructions: expf in place of __expf
// 5 occupancy: two warps for each head, not eight
// 6 bank-conflicts: the warps' results are stored with the warp as the fastest index
#include "edit.h"
constexpr int HEADS = 512, KEYS = 224, D = 128, WARPS = E == 5 ? 2 : 8, GROUP = E == 1 ? 1 : 4;
__device__ float power(float x) { return E == 4 ? expf(x) : __expf(x); }

__global__ void decode_attention(const float4* __restrict__ keys, const float4* __restrict__ values, const float4* __restrict__ queries, float* __restrict__ y, int length) {
  __shared__ float part[WARPS * D], tops[WARPS], sums[WARPS];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32, head = blockIdx.x;
  auto place = [](int w, int d) { return E == 6 ? d * WARPS + w : w * D + d; };
  float4 q = queries[head * 32 + lane];
  float top = -1e30f, sum = 0, out[4] = {};
#pragma unroll 1
  for (int first = warp * GROUP; first < length; first += WARPS * GROUP) {
    float4 k[GROUP], v[GROUP];
    for (int j = 0; j < GROUP; ++j) k[j] = keys[(head * length + first + j) * 32 + lane], v[j] = values[(head * length + first + j) * 32 + lane];
#pragma unroll
    for (int j = 0; j < GROUP; ++j) {
      float score = 0.25f * warp_sum(q.x * k[j].x + q.y * k[j].y + q.z * k[j].z + q.w * k[j].w), next = fmaxf(top, score);
      float keep = power(top - next), p = power(score - next);
      top = next, sum = sum * keep + p;
      out[0] = out[0] * keep + p * v[j].x, out[1] = out[1] * keep + p * v[j].y, out[2] = out[2] * keep + p * v[j].z, out[3] = out[3] * keep + p * v[j].w;
    }
    if (E == 2) __syncthreads();
  }
  if (lane == 0) tops[warp] = top, sums[warp] = sum;
  if (E == 3 && threadIdx.x < D) part[threadIdx.x] = 0;
  __syncthreads();
  float highest = top, total = 0;
  for (int w = 0; w < WARPS; ++w) highest = fmaxf(highest, tops[w]);
  for (int w = 0; w < WARPS; ++w) total += sums[w] * power(tops[w] - highest);
  float share = power(top - highest) / total;
  for (int j = 0; j < 4; ++j)
    if (E == 3) atomicAdd(part + lane * 4 + j, out[j] * share);
    else part[place(warp, lane * 4 + j)] = out[j] * share;
  __syncthreads();
  for (int d = threadIdx.x; d < D; d += 32 * WARPS) {
    float result = 0;
    for (int w = 0; w < (E == 3 ? 1 : WARPS); ++w) result += part[place(w, d)];
    y[head * D + d] = result;
  }
}

RUN {
  decode_attention<<<HEADS, 32 * WARPS, 0, stream>>>((const float4*)a, (const float4*)b, (const float4*)(a + HEADS * KEYS * D), y, KEYS);
  return cudaGetLastError();
}
