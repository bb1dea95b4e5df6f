// Kernels that are right, in ways that a race detector or a translator could get wrong. All pass on a GPU too.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <thrust/execution_policy.h>
#include <thrust/unique.h>

#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cuda/atomic>
#include <cuda/barrier>

#include "device_scenario.h"

namespace cg = cooperative_groups;
#define T threadIdx.x

KERNEL(barriers_and_early_returns, out[0] == 39 && out[39] == 0, 1, 96) {
  __shared__ int tile[64];
  if (T >= 40) return;
  tile[T] = in[T];
  __syncthreads();
  out[T] = tile[39 - T];
}

KERNEL(order_through_two_warp_barriers, out[0] == 7, 1, 32) {
  __shared__ int value;
  if (T == 0) value = in[7];
  if (T < 2) __syncwarp(3);
  if (T == 1 || T == 2) __syncwarp(6);
  if (T == 2) *out = value;
}

KERNEL(neighbouring_bytes, out[1] == 62, 1, 64) {
  __shared__ char bytes[64];
  __shared__ __half halves[64];
  bytes[T] = in[T];
  halves[T] = in[T];
  __syncthreads();
  out[T] = (bytes[63 - T] + int(halves[63 - T])) / 2;
}

KERNEL(all_write_the_same, out[0] == 1 && out[70] == 5, 2, 64) {
  __shared__ int common;
  common = in[5];
  *out = 1;
  __syncthreads();
  out[1 + blockIdx.x * 64 + T] = common;
}

KERNEL(row_in_place_after_a_shuffle, out[0] == 1 + 31 * 16, 1, 32) {
  int first = in[1], sum = in[T];
  for (int gap = 16; gap; gap /= 2) sum += __shfl_xor_sync(~0u, sum, gap);
  in[T] = sum;
  if (!T) *out = first + sum;
}

KERNEL(unused_reads_of_unwritten_memory, out[0] == 19 * 10 && out[1] == 1, 1, 32) {
  __shared__ int tile[32];
  if (T < in[20]) tile[T] = in[T];
  __syncthreads();
  int sum = tile[T];
  for (int gap = 1; gap < 32; gap *= 2) {
    int other = __shfl_down_sync(~0u, sum, gap);
    sum += T + gap < in[20] ? other : 0;
  }
  if (!T) *out = sum, atomicAdd(out + 1, 1), printf("once\n");
}

KERNEL(maximum_by_swaps, out[0] == 127, 2, 64) {
  for (int seen = *out, wanted = in[blockIdx.x * 64 + T], old; seen < wanted; seen = old)
    if ((old = atomicCAS(out, seen, wanted)) == seen) break;
}

KERNEL(last_block_sums, out[0] == 512 * 511 / 2, 8, 64) {
  __shared__ bool is_last;
  out[2 + blockIdx.x * 64 + T] = in[blockIdx.x * 64 + T];
  __threadfence();
  __syncthreads();
  if (!T) is_last = atomicAdd(out + 1, 1) == gridDim.x - 1;
  __syncthreads();
  for (int i = T; is_last && i < 512; i += 64) atomicAdd(out, out[2 + i]);
  if (is_last && !T) out[1] = 0;
}

KERNEL(lock, out[1] == 3 * 64, 3, 64) {
  while (atomicCAS(out, 0, 1)) continue;
  __threadfence();
  ++out[1];
  __threadfence();
  atomicExch(out, 0);
}

KERNEL(first_block_waits_for_the_last, out[2] == 9, 3, 32) {
  cuda::atomic_ref<int, cuda::thread_scope_device> flag(*out);
  if (T) return;
  if (blockIdx.x == 2) out[1] = in[9], flag.store(1, cuda::memory_order_release);
  if (blockIdx.x) return;
  while (!flag.load(cuda::memory_order_acquire)) continue;
  out[2] = out[1];
}

KERNEL(producer_and_consumer, out[31] == 31 + 63 + 95, 1, 64) {
  __shared__ int tile[32];
  for (int step = 0; step < in[3]; ++step) {
    if (T < 32) {
      if (step) asm volatile("bar.sync 2, 64;" ::: "memory");
      tile[T] = in[step * 32 + T];
      asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      out[63 - T] += tile[63 - T];
      if (step + 1 < in[3]) asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
}

KERNEL(copies_in_two_stages, out[0] == 4 * 63 + 64 * 6, 1, 64) {
  __shared__ int tiles[2][64];
  __pipeline_memcpy_async(&tiles[0][T], &in[T], 4);
  __pipeline_commit();
  for (int step = 0; step < in[4]; ++step) {
    __pipeline_memcpy_async(&tiles[~step & 1][T], &in[step * 64 + 64 + T], 4);
    __pipeline_commit();
    __pipeline_wait_prior(1);
    __syncthreads();
    out[T] += tiles[step & 1][63 - T];
    __syncthreads();
  }
}

#pragma nv_diag_suppress static_var_with_dynamic_init
KERNEL(copy_to_a_barrier, out[0] == 63 + 127, 1, 64) {
  __shared__ alignas(16) int tile[64];
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (!T) init(&barrier, 64);
  __syncthreads();
  cuda::memcpy_async(cg::this_thread_block(), tile, in, cuda::aligned_size_t<16>(256), barrier);
  barrier.arrive_and_wait();
  int first = tile[63 - T];
  barrier.arrive_and_wait();
  cuda::memcpy_async(&tile[T], &in[64 + T], 4, barrier);
  barrier.arrive_and_wait();
  out[T] = first + tile[63 - T];
}

// CUB writes a vote's modifiers in this order.
KERNEL(modifiers_in_another_order, out[0] == 0b1010, 1, 4) {
  asm volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0; vote.ballot.sync.b32 %0, p, 15; }" : "=r"(out[T]) : "r"(T % 2));
}

KERNEL(groups_of_lanes_and_of_warps, out[0] == 63 * 32 && out[1] == 2 * 16, 1, 128) {
  auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  int sum = cg::reduce(tile, in[T], cg::plus<int>());
  if (!T) *out = sum;
  if (T < 64 && in[T] % 2) {
    auto odd = cg::coalesced_threads();
    if (!odd.thread_rank()) atomicAdd(out + 1, odd.size());
  }
}

__global__ void pass_round(int* values) {
  cg::grid_group grid = cg::this_grid();
  int own = grid.thread_rank();
  for (int step = 0; step < 3; ++step) {
    values[grid.thread_rank()] = own;
    grid.sync();
    own = values[(grid.thread_rank() + 64) % grid.size()];
    grid.sync();
  }
  values[grid.thread_rank()] = own;
}
SCENARIO(barrier_of_a_grid) {
  int* values = zeros();
  void* arguments[] = {&values};
  EXPECT(cudaLaunchCooperativeKernel((void*)pass_round, 4, 64, arguments) == cudaSuccess);
  EXPECT(fetched(values)[1] == 193);
}

KERNEL(sort_of_a_part_of_a_tile, out[0] == -99 && out[99] == 0, 1, 64) {
  using Load = cub::BlockLoad<int, 64, 2, cub::BLOCK_LOAD_TRANSPOSE>;
  using Sort = cub::BlockRadixSort<int, 64, 2>;
  __shared__ union { Load::TempStorage load; Sort::TempStorage sort; } scratch;
  int keys[2];
  Load(scratch.load).Load(in, keys, 100, -1);
  __syncthreads();
  keys[0] *= -1, keys[1] *= -1;
  Sort(scratch.sort).Sort(keys);
  out[2 * T] = keys[0], out[2 * T + 1] = keys[1];
}

SCENARIO(scan_across_blocks) {
  constexpr int count = 40000;
  int* values = zeros(count);
  cudaMemcpy(values, std::vector<int>(count, 1).data(), count * 4, cudaMemcpyHostToDevice);
  size_t bytes;
  void* scratch = nullptr;
  cub::DeviceScan::InclusiveSum(scratch, bytes, values, values, count);
  cudaMalloc(&scratch, bytes);
  cub::DeviceScan::InclusiveSum(scratch, bytes, values, values, count);
  EXPECT(fetched(values, count).back() == count);
}

SCENARIO(unique_in_place) {
  std::vector<int> pairs(words);
  for (int i = 0; i < words; ++i) pairs[i] = i / 2;
  int* values = zeros();
  cudaMemcpy(values, pairs.data(), words * 4, cudaMemcpyHostToDevice);
  EXPECT(thrust::unique(thrust::device, values, values + words) == values + words / 2);
}

__global__ void hold_many(float* values, int steps) {
  float held[100];
#pragma unroll
  for (int i = 0; i < 100; ++i) held[i] = values[i];
  for (int step = 0; step < steps; ++step)
#pragma unroll
    for (int i = 0; i < 100; ++i) held[i] *= held[(i + 37) % 100];
#pragma unroll
  for (int i = 0; i < 100; ++i) values[100 + T] += held[i];
}
SCENARIO(block_that_needs_too_many_registers) {
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, hold_many);
  EXPECT(attributes.numRegs > 100 && attributes.maxThreadsPerBlock == 512);
  hold_many<<<1, 513>>>(zeros<float>(), 1);
  EXPECT(cudaGetLastError() == cudaErrorLaunchOutOfResources);
  hold_many<<<1, 512>>>(zeros<float>(), 1);
}

struct Shape {
  __device__ virtual int area() const = 0;
};
struct Square : Shape {
  int side;
  __device__ Square(int side) : side(side) {}
  __device__ int area() const override { return side * side; }
};
struct Mixed {
  int whole;
  double part;
  char bytes[3];
};
__device__ int table[4] = {1, 2, 3}, *second = &table[1];
__device__ Shape* shape;
__noinline__ __device__ Mixed bump(Mixed value, int at) { return value.bytes[at] += value.whole, value; }
__noinline__ __device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__global__ void make_shape() { shape = new Square(*second); }
__global__ void use_shape(int* out, Mixed value) {
  out[0] = shape->area();
  out[1] = bump(value, out[1] + 2).bytes[2];
  out[2] = fibonacci(out[2] + 10);
  printf("%d %5.2f %s %lld%%\n", out[0], value.part, "text", 1ll << 40);
  free(shape);
}
SCENARIO(calls_and_variables) {
  int* result = zeros();
  make_shape<<<1, 1>>>();
  use_shape<<<1, 1>>>(result, {5, 0.5, {1, 2, 3}});
  std::vector<int> out = fetched(result);
  EXPECT(out[0] == 4 && out[1] == 8 && out[2] == 55);
}
