// 1 bank-conflicts: one copy of the table, not one for each lane
// 2 traffic: the table is read from global memory
// 3 instructions: no table, so each byte takes eight shifts
// 4 coalescing: a thread loads its packet by words, not by vectors
// 5 atomics: each warp adds its count of odd checksums to a global counter
// 6 occupancy: 16 KB of unused shared memory
#include "edit.h"
constexpr int WORDS = 32, PACKETS = (1 << 24) / WORDS, T = 512, COPIES = E == 1 ? 1 : 32;
__device__ unsigned global_table[256], odd;

__device__ unsigned shifted(unsigned c) {
#pragma unroll
  for (int k = 0; k < 8; ++k) c = c >> 1 ^ (c & 1 ? 0xedb88320u : 0);
  return c;
}
__global__ void tabulate() { global_table[threadIdx.x] = shifted(threadIdx.x); }

__global__ void crc(const unsigned* __restrict__ a, float* __restrict__ y, int words) {
  __shared__ unsigned table[256 * COPIES];
  if (E != 2 && E != 3) {
    for (int i = threadIdx.x; i < 256 * COPIES; i += T) table[i] = global_table[i / COPIES];
    __syncthreads();
  }
  int packet = blockIdx.x * T + threadIdx.x;
  unsigned c = ~0u;
  auto take = [&](unsigned word) {
    c ^= word;
#pragma unroll
    for (int k = 0; k < 4; ++k) c = E == 3 ? shifted(c) : c >> 8 ^ (E == 2 ? __ldg(global_table + (c & 255)) : table[(c & 255) * COPIES + threadIdx.x % COPIES]);
  };
#pragma unroll 4
  for (int i = 0; i < words; i += 4) {
    const unsigned* p = a + packet * words + i;
    uint4 v = E == 4 ? make_uint4(p[0], p[1], p[2], p[3]) : *(const uint4*)p;
    take(v.x), take(v.y), take(v.z), take(v.w);
  }
  y[packet] = ~c >> 8;
  if (E == 5) {
    int n = __popc(__ballot_sync(~0u, c & 1));
    if (threadIdx.x % 32 == 0) atomicAdd(&odd, n);
  }
}

RUN {
  int unused = E == 6 ? 16 << 10 : 0;
  if (unused) cudaFuncSetAttribute(crc, cudaFuncAttributeMaxDynamicSharedMemorySize, unused);
  tabulate<<<1, 256, 0, stream>>>();
  crc<<<PACKETS / T, T, unused, stream>>>((const unsigned*)a, y, WORDS);
  return cudaGetLastError();
}
