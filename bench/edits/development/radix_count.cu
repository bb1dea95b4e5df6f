// 1 atomics: lanes with the same digit elect one to add for all
// 2 bank-conflicts: the counters are stored with the pass as the fastest index
// 3 traffic: a launch for each of the four digits
// 4 instructions: the digits come from a division and a remainder by a run-time radix
// 5 barriers: a barrier after each vector of keys
// 6 latency: keys are loaded one at a time, not as vectors of four
#include "edit.h"
constexpr int N = 1 << 24, RADIX = 256, PASSES = 4, T = 512, BLOCKS = 512;
__device__ unsigned counts[PASSES * RADIX];

__global__ void radix_count(const float* __restrict__ a, int n, unsigned radix, int only) {
  __shared__ unsigned own[PASSES * RADIX];
  auto place = [](int pass, int digit) { return E == 2 ? digit * PASSES + pass : pass * RADIX + digit; };
  for (int i = threadIdx.x; i < PASSES * RADIX; i += T) own[i] = 0;
  __syncthreads();
  auto count = [&](float x) {
    unsigned key = __float_as_uint(x) * 2654435761u;
#pragma unroll
    for (int pass = 0; pass < PASSES; ++pass) {
      unsigned digit = E == 4 ? key % radix : key & (RADIX - 1);
      key = E == 4 ? key / radix : key >> 8;
      if (E == 1) {
        unsigned peers = __match_any_sync(~0u, digit);
        if (threadIdx.x % 32 == __ffs(peers) - 1) atomicAdd(own + place(pass, digit), __popc(peers));
      } else if (E != 3 || pass == only) atomicAdd(own + place(pass, digit), 1);
    }
  };
#pragma unroll 1
  for (int i = blockIdx.x * T + threadIdx.x; i < (E == 6 ? n : n / 4); i += gridDim.x * T) {
    if (E == 6) count(a[i]);
    else {
      float4 v = ((const float4*)a)[i];
      count(v.x), count(v.y), count(v.z), count(v.w);
    }
    if (E == 5) __syncthreads();
  }
  __syncthreads();
  for (int i = threadIdx.x; i < PASSES * RADIX; i += T)
    if (unsigned found = own[place(i / RADIX, i % RADIX)]) atomicAdd(counts + i, found);
}

__global__ void clear() { counts[threadIdx.x] = 0; }

__global__ void offsets(float* y) {
  unsigned before = 0;
  for (int d = 0; d < threadIdx.x; ++d) before += counts[blockIdx.x * RADIX + d];
  y[blockIdx.x * RADIX + threadIdx.x] = before;
}

RUN {
  clear<<<1, PASSES * RADIX, 0, stream>>>();
  for (int only = 0; only < (E == 3 ? PASSES : 1); ++only) radix_count<<<BLOCKS, T, 0, stream>>>(a, N, RADIX, only);
  offsets<<<PASSES, RADIX, 0, stream>>>(y);
  return cudaGetLastError();
}
