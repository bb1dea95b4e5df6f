// Each scenario has one bug. Its first comment gives words of the report, and stands on the line that is named.
#include <mma.h>

#include "scenario.h"

__device__ int* buffer = zeros<int>(64);
__device__ int* short_buffer = zeros<int>(3);

KERNEL_SCENARIO(split_barrier, 1, 64) {
  if (threadIdx.x < 40) __syncthreads();
  else __syncthreads();  // not every live thread reaches this barrier
}
KERNEL_SCENARIO(shuffle_against_barrier, 1, 32) {
  if (threadIdx.x) __shfl_sync(~0u, 1, 0);  // deadlock: this shuffle with mask 0xffffffff waits for lane 0
  __syncthreads();
}
KERNEL_SCENARIO(narrow_mask, 1, 32) { __ballot_sync(0xFFFF, 1); }  // leaves out lane 16
KERNEL_SCENARIO(wide_shuffle, 1, 32) { __shfl_down(1, 1, 64); }  // width is 64
KERNEL_SCENARIO(waiting_for_a_later_block, 2, 32) {
  if (blockIdx.x) *buffer = 1;
  while (!*(volatile int*)buffer) {}  // deadlock: this thread polls
}
KERNEL_SCENARIO(overrun, 3, 32) {
  buffer[blockIdx.x * 30 + threadIdx.x] = 1;  // byte 256 of an allocation of 256 bytes; in kernel overrun_kernel, block (2,0,0), thread (4,0,0)
}
KERNEL_SCENARIO(misaligned, 1, 1) {
  *(int4*)buffer = *(int4*)(buffer + 2);  // needs 16-byte alignment
}
KERNEL_SCENARIO(shared_overrun, 1, 34) {
  __shared__ float tile[33];  // a write at byte 132 of __shared__ tile
  tile[threadIdx.x] = 0;
}
KERNEL_SCENARIO(too_much_shared, 1, 1) {
  __shared__ char large[50 << 10];  // too much shared memory
}
KERNEL_SCENARIO(assertion, 1, 8) { assert(threadIdx.x < 5); }  // assertion failed: threadIdx.x < 5
KERNEL_SCENARIO(small_overrun, 1, 4) { short_buffer[threadIdx.x] = 0; }
KERNEL_SCENARIO(dynamic_overrun, 1, 1, 16) {
  extern __shared__ float values[];
  values[4000] = 0;
}
__device__ int descend(volatile int* above) { volatile int here[100] = {*above}; return *above ? 0 : descend(here) + here[1]; }
KERNEL_SCENARIO(endless_recursion, 1, 1) { *buffer = descend(buffer); }
KERNEL_SCENARIO(part_of_a_warp_at_a_matrix, 1, 16) {
  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> tile{};
  store_matrix_sync((float*)buffer, tile, 4, nvcuda::wmma::mem_row_major);  // needs all 32 lanes
}
