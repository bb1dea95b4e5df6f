// Kernels with one mistake each. A comment on a line says what the report of it must say, and that it names the line.
#include <cuda_pipeline.h>
#include <mma.h>
#include <cassert>
#include <cub/block/block_reduce.cuh>
#include <cuda/barrier>

#include "device_scenario.h"

#define T threadIdx.x

KERNEL(no_barrier_after_a_write, true, 1, 64) {
  __shared__ int tile[64];
  tile[T] = in[T];        // race on byte
  out[T] = tile[T ^ 32];  // __shared__ tile
}

KERNEL(no_barrier_before_the_next_tile, true, 1, 64) {
  __shared__ int tile[64];
  int sum = 0;
  for (int step = 0; step < in[3]; ++step) {
    tile[T] = in[step * 64 + T];  // race
    __syncthreads();
    sum += tile[63 - T];  // reads it
  }
  out[T] = sum;
}

KERNEL(no_barrier_within_a_warp, true, 1, 32) {
  __shared__ int tile[32];
  tile[T] = in[T];       // race
  out[T] = tile[T ^ 1];  // race
}

KERNEL(warp_barrier_of_the_wrong_lanes, true, 1, 32) {
  __shared__ int tile[32];
  tile[T] = in[T];  // race
  __syncwarp(T < 16 ? 0xFFFF : 0xFFFF0000);
  out[T] = tile[T ^ 16];  // race
}

KERNEL(shuffle_in_place_of_a_barrier, true, 1, 32) {
  __shared__ int tile[32];
  tile[T] = in[T];  // race
  int other = __shfl_xor_sync(~0u, T, 1);
  out[T] = tile[other];  // race
}

KERNEL(write_after_a_shuffle_of_what_was_read, true, 1, 32) {
  __shared__ int tile[32];
  tile[T] = in[T];
  __syncwarp();
  int other = __shfl_xor_sync(~0u, tile[T ^ 1], 2);  // race
  tile[T] = other + 7;                               // race
  __syncwarp();
  out[T] = tile[31 - T];
}

KERNEL(volatile_lockstep, out[0] == 64 * 63 / 2, 1, 64) {
  __shared__ int sums[64];
  sums[T] = in[T];
  __syncthreads();
  volatile int* v = sums;
  for (int gap = 32; T < 32 && gap; gap /= 2) v[T] += v[T + gap];  // race
  if (!T) *out = v[0];
}

KERNEL(two_values_for_one_place, true, 1, 64) {
  __shared__ int winner;
  if (T % 32 == 0) winner = in[T];  // writes it in thread (32,0,0)
  __syncthreads();
  out[T] = winner;
}

KERNEL(one_byte_of_a_word, true, 1, 64) {
  __shared__ int tile[2];
  if (T < 2) tile[T] = in[T];
  __syncthreads();
  if (T == 0) reinterpret_cast<char*>(tile)[in[2]] = 9;  // race on byte 2
  if (T == 32) *out = tile[in[0]];                       // race
}

KERNEL(counter_cleared_too_late, true, 1, 64) {
  __shared__ int count;
  if (!T) count = 0;         // race
  atomicAdd(&count, in[T]);  // changes it atomically
  __syncthreads();
  *out = count;
}

KERNEL(scratch_used_twice, true, 1, 128) {
  using Reduce = cub::BlockReduce<int, 128>;
  __shared__ Reduce::TempStorage scratch;
  for (int row = 0; row < in[2]; ++row) {
    int sum = Reduce(scratch).Sum(in[T + 128 * row]);  // __shared__ scratch
    if (!T) out[row] = sum;
  }
}

KERNEL(sum_without_an_atomic, true, 4, 1) {
  *out += in[blockIdx.x + 1];  // of block (1,0,0)
}

KERNEL(shift_in_place, true, 2, 64) {
  int i = blockIdx.x * 64 + T;
  int next = in[i + 1];  // of an allocation of 16384 bytes
  __syncthreads();
  in[i] = next;  // race
}

KERNEL(last_block_without_a_fence, true, 4, 1) {
  out[1 + blockIdx.x] = in[blockIdx.x];                            // race
  if (atomicAdd(out, 1) == 3) out[9] = out[1] + out[2] + out[3];  // race
}

KERNEL(fence_for_the_block_alone, true, 4, 1) {
  out[1 + blockIdx.x] = in[blockIdx.x];  // race
  __threadfence_block();
  if (atomicAdd(out, 1) == 3) out[9] = out[1] + out[2] + out[3];  // race
}

KERNEL(flag_before_the_other_warps_have_written, true, 2, 64) {
  if (blockIdx.x == 0) {
    out[1 + T] = in[T];  // race
    if (!T) __threadfence(), atomicExch(out, 1);
  } else if (!T) {
    while (!atomicAdd(out, 0)) continue;
    out[99] = out[1 + in[40]];  // race
  }
}

KERNEL(atomic_for_the_block_alone, true, 2, 1) {
  atomicAdd_block(out, 1);  // changes it atomically
}

KERNEL(plain_read_beside_a_swap, true, 2, 1) {
  if (blockIdx.x) out[1] = *out;  // reads it
  else atomicCAS(out, 0, 7);      // changes it atomically
}

KERNEL(copy_not_waited_for, true, 1, 32) {
  __shared__ int tile[64];
  __pipeline_memcpy_async(&tile[T], &in[T], 4);
  __pipeline_commit();
  __pipeline_memcpy_async(&tile[T + 32], &in[T], 4);  // has not waited for
  __pipeline_commit();
  __pipeline_wait_prior(1);
  __syncthreads();
  out[T] = tile[T] + tile[63 - T];  // race
}

KERNEL(bulk_copy_not_waited_for, true, 1, 32) {
  __shared__ alignas(16) int tile[32];
  __shared__ long long landed;
  unsigned to = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&landed);
  if (!T) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 _, [%0], 128;" ::"r"(barrier));
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];" ::"r"(to), "l"(in), "r"(barrier) : "memory");  // a bulk copy
  }
  __syncthreads();
  out[T] = tile[T];  // race
}

KERNEL(source_of_a_copy_overwritten, true, 1, 32) {
  __shared__ alignas(16) int tile[32];
  unsigned from = __cvta_generic_to_shared(tile);
  for (int step = 0; step < in[2]; ++step) {
    tile[T] = in[step * 32 + T];  // writes it
    __syncthreads();
    if (!T) asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;" ::"l"(out + step * 32), "r"(from) : "memory");  // reads it
    __syncthreads();
  }
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

KERNEL(arrival_before_the_write, true, 1, 64) {
  __shared__ int tile[32];
  if (T < 32) {
    asm volatile("bar.arrive 1, 64;" ::: "memory");
    tile[T] = in[T];  // race
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[T] = tile[T - 32];  // race
  }
}

KERNEL(unwritten_shared, true, 1, 32) {
  __shared__ float tile[32];
  if (T < in[20]) tile[T] = in[T];
  __syncthreads();
  float value = tile[31 - T];  // nothing has written byte 124 of __shared__ tile
  out[T] = fmaxf(value, 0);    // and that changes what
}

KERNEL(read_beyond_a_shared_array, true, 1, 32) {
  __shared__ int tile[32];
  tile[T] = in[T];
  __syncthreads();
  out[T] = tile[T + in[1]];  // byte 128 of __shared__ tile, which has 128 bytes
}

KERNEL(unused_read_beyond_dynamic_shared, true, 1, 64, 128) {
  extern __shared__ int parts[];
  int value = __shfl_xor_sync(~0u, parts[T % 33], 1);  // the block does not have byte 128 of dynamic shared memory
  if (T > in[99]) *out = value;
}

__global__ void add_up(int* total) {
  atomicAdd(total, 1);  // nothing has written byte 0 of an allocation of 4 bytes
}
SCENARIO(unwritten_global) {
  int* total;
  cudaMalloc(&total, 4);
  add_up<<<1, 4>>>(total);
}

KERNEL(shuffle_from_a_lane_that_is_not_there, true, 1, 16) {
  out[T] = in[T] + __shfl_down_sync(0xFFFF, in[T], 8);  // lane 16 takes no part in a shuffle
}

KERNEL(read_beyond_an_allocation, true, 1, 32) {
  out[T] = in[words - 31 + T];  // a read at byte 16384 of an allocation of 16384 bytes
}

KERNEL(write_beyond_a_shared_array, true, 1, 33) {
  __shared__ int tile[32];
  tile[T] = in[T];  // a write at byte 128 of __shared__ tile
  __syncthreads();
  out[T] = tile[T % 32];
}

KERNEL(write_beyond_a_local_array, true, 1, 1) {
  int values[4] = {};
  values[in[4]] = 1;  // a write at byte 16 of the function's local arrays
  *out = values[in[1]];
}

KERNEL(misaligned_vector, true, 1, 1) {
  *reinterpret_cast<int4*>(out) = *reinterpret_cast<int4*>(in + in[1]);  // misaligned address
}

KERNEL(misaligned_fragment, true, 1, 32) {
  nvcuda::wmma::fragment<nvcuda::wmma::matrix_a, 16, 16, 16, __half, nvcuda::wmma::row_major> tile;
  nvcuda::wmma::load_matrix_sync(tile, reinterpret_cast<__half*>(in), in[17]);  // misaligned address or stride
  out[T] = tile.x[2];
}

__global__ void clear(int* values) {
  *values = 0;  // which is no device memory
}
SCENARIO(host_memory) { clear<<<1, 1>>>(std::vector<int>(1).data()); }

KERNEL(barrier_in_a_branch, true, 1, 32) {
  if (T < in[5]) out[T] = __syncthreads_count(T);  // not every live thread reaches this barrier
  else out[T] = 2 * __syncthreads_or(T);           // waits at another
}

KERNEL(flag_that_nobody_sets, true, 2, 1) {
  while (!*static_cast<volatile int*>(out)) continue;  // deadlock
}

KERNEL(failed_assertion, true, 1, 4) {
  assert(in[T] < 3);  // assertion failed: in[T] < 3; in kernel failed_assertion_kernel, block (0,0,0), thread (3,0,0)
}

KERNEL(unknown_instruction, true, 1, 1) {
  if (in[1]) asm volatile("multimem.st.relaxed.gpu.b32 [%0], 1;" ::"l"(out));  // lacks the instruction multimem.st
}
