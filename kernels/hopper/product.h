// The warpgroup schedule: output[b, m, n] = epilogue(sum over k of left[b, m, k] * right[b, n, k]) in fp16, on Hopper.
//
// One block stays on each multiprocessor and takes tiles of 128 x 256, 128 or 64 in turn. It has three warpgroups:
//
// - In the producer, one thread has the copy engine fill a ring of stages, each 64 elements of k deep. It runs ahead
//   across tiles.
// - Two consumers each multiply 64 rows of every stage with wgmma, and store the last tile meanwhile (writer.h).
//
// A stage has two barriers: `full` ends a phase when its bytes have landed, `empty` when every warp has read it.
// `Operands` says where a step's two boxes come from: a matrix, or an image's patches.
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
  wait_for_previous_kernel();
  for (int index = blockIdx.x; index < tiling.count; index += gridDim.x) {
    const Tile tile = tiling.tile(index);
    typename Operands::Cursor cursor(operands, tile);
#pragma unroll 1
    for (int step = 0; step < tiling.steps; ++step, cursor.advance(operands), ring.advance()) {
      ring.empty().wait(ring.parity ^ 1);
      ring.full().arrive_and_expect((tiling.left_rows + kColumns) * kRowBytes);
      cursor.copy_left(operands, ring.left(), ring.full());
      copy_box(ring.right(), operands.right, {cursor.depth, tile.column, cursor.plane}, ring.full());
    }
  }
}

// A consumer's running sums. One step's products are always in flight while the next is started.
template <int kColumns>
struct Multiplier {
  Ring<kColumns> ring;
  int first_row;
  int step = 0;
  Barrier in_use = {};
  float sums[kColumns / 2];

  __device__ void start_step() {
    const uint64_t left = describe_operand(ring.left() + first_row * kRowBytes), right = describe_operand(ring.right());
    ring.full().wait(ring.parity);
    begin_products();
    // Sixteen elements further is two units of 16 bytes further in a descriptor.
#pragma unroll
    for (int k = 0; k < kStepDepth / 16; ++k) add_product(sums, left + 2 * k, right + 2 * k, step > 0 || k > 0);
    commit_products();
    wait_for_products<1>();
    release_stage();
    in_use = ring.empty();
    ring.advance();
    ++step;
  }

  __device__ void finish_tile() {
    wait_for_products<0>();
    pin(sums);
    release_stage();
    step = 0;
  }

  __device__ void release_stage() const {
    if (step > 0 && threadIdx.x % 32 == 0) in_use.arrive();
  }
};

template <int kColumns, class TileWriter>
__device__ inline void consume(const Tiling& tiling, const Ring<kColumns>& ring, TileWriter& writer, int warp) {
  // All blocks finish their tiles together. Each consumer stores at other steps, or the traffic would come in one
  // burst and hold up the operands.
  const int delay = (blockIdx.x + warp / 4 * 3) % max(tiling.steps - 6, 1);
  Multiplier<kColumns> multiplier = {ring, warp / 4 * 64};
  // One more round than there are tiles, to store the last. A single copy of the writer's code matters to short
  // launches, which fetch their instructions from memory.
  for (int index = blockIdx.x;; index += gridDim.x) {
    const int steps = index < tiling.count ? tiling.steps : 0;
#pragma unroll 1
    for (int part = steps > 0 ? -delay : 0; part < kWarpRows / kStripRows; ++part) {
      if (multiplier.step < steps) multiplier.start_step();
      if (part >= 0) writer.store(part);
    }
    if (steps > 0) {
      if (multiplier.step < steps) multiplier.start_step();
      writer.begin(tiling.tile(index), warp);
      // A loop of its own: one that also held the stores would wait for the residual to arrive.
#pragma unroll 1
      while (multiplier.step < steps) multiplier.start_step();
      writer.prepare();
    }
    multiplier.finish_tile();
    if (steps == 0) break;
    writer.finish(multiplier.sums);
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
    own.empty().initialize(4 * kConsumers);
    publish_barriers();
  }
  __syncthreads();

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
  cudaLaunchAttribute overlap = {cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = overlaps_previous;
  const cudaLaunchConfig_t config = {unsigned(tiling.blocks),     kBlockThreads, kSharedBytes,
                                     static_cast<Stream>(stream), &overlap,      1};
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
