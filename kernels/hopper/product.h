// The warpgroup schedule: output[b, m, n] = epilogue(sum over k of left[b, m, k] * right[b, n, k]) in fp16, on Hopper.
//
// One block stays on each multiprocessor and takes tiles of 128 x 256, 128 or 64 in turn. It has three warpgroups:
//
// - In the producer, one thread has the copy engine fill a ring of stages, each 64 elements of k deep. It runs ahead
//   across tiles. Two blocks of a cluster lie one above the other; each fetches half of the right operand for both.
// - Two consumers each multiply 64 rows of every stage with wgmma, and store the last tile meanwhile (writer.h).
//
// A stage has two barriers: `full` ends a phase when its bytes have landed, `empty` when every consumer that the next
// copy would disturb has read it. `Operands` says where a step's two boxes come from: a matrix, or an image's patches.
#pragma once

#include "hopper/tensor_map.h"
#include "hopper/wgmma.h"
#include "hopper/writer.h"
#include "platform/launch.h"

namespace kernels::hopper {

constexpr int kGroupThreads = 128, kConsumers = 2;
constexpr int kBlockThreads = (kConsumers + 1) * kGroupThreads;
constexpr int kSwizzlePeriod = 1024;

// A place in the ring. The barriers follow the stages.
template <int kColumns>
struct Ring {
  static constexpr int kStageBytes = (kTileRows + kColumns) * kRowBytes;
  static constexpr int kStages = 192 * 1024 / kStageBytes;
  static constexpr int kBytes = kStages * (kStageBytes + 16);

  uint32_t start;
  int stage = 0, parity = 0;

  __device__ uint32_t left() const { return start + stage * kStageBytes; }
  __device__ uint32_t right() const { return left() + kTileRows * kRowBytes; }
  __device__ Barrier full() const { return {start + kStages * kStageBytes + stage * 16}; }
  __device__ Barrier empty() const { return {full().address + 8}; }
  __device__ void advance() {
    if (++stage == kStages) stage = 0, parity ^= 1;
  }
};

template <int kColumns, class Operands>
__device__ inline void produce(const Operands& operands, const Tiling& tiling, Ring<kColumns> ring) {
  const int share = tiling.cluster == 2 ? blockIdx.x % 2 * (kColumns / 2) : 0;
  wait_for_previous_kernel();
  for (int index = blockIdx.x; index < tiling.count; index += gridDim.x) {
    const Tile tile = tiling.tile(index);
    typename Operands::Cursor cursor(operands, tile);
#pragma unroll 1
    for (int step = 0; step < tiling.steps; ++step, cursor.advance(operands), ring.advance()) {
      ring.empty().wait(ring.parity ^ 1);
      ring.full().arrive_and_expect(ring.kStageBytes);
      cursor.copy_left(operands, ring.left(), ring.full());
      const int3 at = {cursor.depth, tile.column + share, cursor.plane};
      if (tiling.cluster == 2) {
        copy_box_to_pair(ring.right() + share * kRowBytes, operands.right, at, ring.full());
      } else {
        copy_box(ring.right(), operands.right, at, ring.full());
      }
    }
  }
  // A block must outlive its partner's last arrival on its barriers.
  if (tiling.cluster == 2) {
    for (int i = 0; i < ring.kStages; ++i, ring.advance()) ring.empty().wait(ring.parity ^ 1);
  }
}

__device__ inline void release(Barrier empty, int cluster) {
  const int thread = threadIdx.x % kGroupThreads;
  if (cluster == 1) {
    if (thread == 0) empty.arrive();
  } else if (thread % 64 == 0) {
    empty.arrive_in_block(thread / 64);
  }
}

template <int kColumns>
__device__ inline void start_products(float (&sums)[kColumns / 2], const Ring<kColumns>& ring, int warp, bool keep) {
  const uint64_t left = describe_operand(ring.left() + warp / 4 * 64 * kRowBytes);
  const uint64_t right = describe_operand(ring.right());
  ring.full().wait(ring.parity);
  begin_products();
  // Sixteen elements further is two units of 16 bytes further in a descriptor.
#pragma unroll
  for (int k = 0; k < kStepDepth / 16; ++k) add_product(sums, left + 2 * k, right + 2 * k, keep || k > 0);
  commit_products();
}

template <int kColumns, class TileWriter>
__device__ inline void consume(const Tiling& tiling, Ring<kColumns> ring, TileWriter& writer, int warp) {
  constexpr int kChores = 3;
  float sums[kColumns / 2];
  // One more round than there are tiles, to store the last. A single copy of the writer's code matters to short
  // launches, which fetch their instructions from memory.
  for (int index = blockIdx.x;; index += gridDim.x) {
    const int steps = index < tiling.count ? tiling.steps : 0;
    Barrier in_use = {};
#pragma unroll 1
    for (int step = 0; step < max(steps, kChores); ++step) {
      if (step < steps) {
        start_products(sums, ring, warp, step > 0);
        wait_for_products<1>();
        if (step > 0) release(in_use, tiling.cluster);
        in_use = ring.empty();
        ring.advance();
      }
      if (step < 2) writer.store(step);
      if (step == 2 && steps > 0) writer.begin(tiling.tile(index), warp);
    }
    if (steps > 0) writer.prepare();
    wait_for_products<0>();
    if (steps == 0) break;
    pin(sums);
    release(in_use, tiling.cluster);
    writer.finish(sums);
  }
}

template <int kColumns, class Operands>
__global__ void __launch_bounds__(kBlockThreads, 1)
    warpgroup_product(const __grid_constant__ Operands operands, const __grid_constant__ Tiling tiling,
                      const __grid_constant__ Extents extents, const __grid_constant__ Epilogue<Half> epilogue) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  extern __shared__ __align__(kSwizzlePeriod) Packet memory[];
  const Ring<kColumns> ring = {shared_address(memory)};
  // Through a shuffle, so that the compiler knows that the whole warp agrees.
  const int warp = __shfl_sync(0xffffffffu, threadIdx.x / 32, 0);

  if (threadIdx.x == kConsumers * kGroupThreads) {
    prefetch(operands.left);
    prefetch(operands.right);
  }
  if (threadIdx.x < ring.kStages) {
    const Ring<kColumns> own = {ring.start, int(threadIdx.x)};
    own.full().initialize(1);
    own.empty().initialize(kConsumers * tiling.cluster);
    publish_barriers();
  }
  __syncthreads();
  if (tiling.cluster == 2) synchronize_cluster();

  if (warp >= 4 * kConsumers) {
    give_up_registers<40>();
    if (threadIdx.x == kConsumers * kGroupThreads) produce(operands, tiling, ring);
  } else {
    claim_registers<232>();
    using TileWriter = Writer<kColumns, Operands::kFused>;
    TileWriter writer(extents, epilogue, memory + ring.kBytes / sizeof(Packet) + warp * TileWriter::kStripPackets);
    consume(tiling, ring, writer, warp);
  }
#endif
}

template <int kColumns, class Operands>
int start_with_columns(const Operands& operands, const Tiling& tiling, const Extents& extents,
                       const Epilogue<Half>& epilogue, bool overlaps_previous, kernels_stream stream) {
  constexpr int kStripBytes = Writer<kColumns, Operands::kFused>::kStripPackets * sizeof(Packet);
  constexpr int kSharedBytes = Ring<kColumns>::kBytes + 4 * kConsumers * kStripBytes;
  const auto kernel = warpgroup_product<kColumns, Operands>;
  KERNELS_TRY(status_of(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes),
                        "reserving shared memory"));
  cudaLaunchAttribute attributes[2] = {{cudaLaunchAttributeProgrammaticStreamSerialization},
                                       {cudaLaunchAttributeClusterDimension}};
  attributes[0].val.programmaticStreamSerializationAllowed = overlaps_previous;
  attributes[1].val.clusterDim = {2, 1, 1};
  const cudaLaunchConfig_t config = {unsigned(tiling.blocks),     kBlockThreads, kSharedBytes,
                                     static_cast<Stream>(stream), attributes,    tiling.cluster == 2 ? 2u : 1u};
  return status_of(cudaLaunchKernelEx(&config, kernel, operands, tiling, extents, epilogue), "starting a kernel");
}

// With `overlaps_previous`, only the operands may come from the kernel before this one on the stream.
template <class Operands>
int start_product(const Operands& operands, const Tiling& tiling, const Extents& extents,
                  const Epilogue<Half>& epilogue, bool overlaps_previous, kernels_stream stream) {
  const auto start = tiling.columns == 256   ? start_with_columns<256, Operands>
                     : tiling.columns == 128 ? start_with_columns<128, Operands>
                                             : start_with_columns<64, Operands>;
  return start(operands, tiling, extents, epilogue, overlaps_previous, stream);
}

}  // namespace kernels::hopper
