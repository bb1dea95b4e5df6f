// One warp's 16 rows of a tile on their way out: bias, ReLU and residual, then the stores.
//
// Finished sums are rounded into spare registers at once, which frees the tensor cores for the next tile. They leave
// while that tile is being multiplied, eight rows at a time, through a strip of shared memory that turns wgmma's layout
// into whole rows. The same registers then fetch that tile's residual, which takes the opposite way.
#pragma once

#include <math.h>

#include "hopper/instructions.h"
#include "hopper/realign.h"
#include "hopper/tiling.h"

namespace kernels::hopper {

constexpr int kWarpRows = 16, kStripRows = 8;

// Without kFused, the epilogue is the bias alone.
template <int kColumns, bool kFused>
class Writer {
  static constexpr int kRowPackets = kColumns / kPacketSize<Half>;
  static constexpr int kPitch = kRowPackets + 1;  // odd, against bank conflicts
  static constexpr int kRowsPerPass = 32 / kRowPackets;
  static constexpr int kPasses = kStripRows * kRowPackets / 32;  // packets of a strip in each lane

 public:
  static constexpr int kStripPackets = kStripRows * kPitch;

  __device__ Writer(const Extents& extents, const Epilogue<Half>& epilogue, Packet* strip)
      : extents_(extents), epilogue_(epilogue), strip_(strip) {}

  // Stores the upper (0) or lower (1) eight rows of the last finished tile.
  __device__ void store(int part) {
    if (rows_ <= part * kStripRows) return;
    __syncwarp();
    // Registers cannot be indexed, so each part has its own instructions.
#pragma unroll
    for (int index = 0; index < 2 * kPasses; ++index) {
      if (index / kPasses == part) store_blocks(block_row(index % kPasses), held_[index / kPasses][index % kPasses]);
    }
    __syncwarp();
    Half* corner = epilogue_.output + offset_ + int64_t(part * kStripRows) * extents_.n;
    const int rows = min(rows_ - part * kStripRows, kStripRows);
    if (has_aligned_rows(epilogue_.output)) {
      store_aligned(corner, rows);
    } else {
      store_unaligned(corner, rows);
    }
  }

  // Turns to a new tile, once the last is stored, and starts to fetch what its epilogue needs.
  __device__ void begin(const Tile& tile, int warp) {
    const int row = tile.row + warp * kWarpRows;
    offset_ = (int64_t(tile.batch) * extents_.m + row) * extents_.n + tile.column;
    rows_ = extents_.m - row;
    columns_ = min(extents_.n - tile.column, kColumns);
    if (epilogue_.bias) bias_ = load_packet(epilogue_.bias + tile.column, lane() * kPacketSize<Half>, columns_);
    if constexpr (kFused) fetch_residual();
  }

  // What can be done while the tile's last products still run.
  __device__ void prepare() {
    if (kFused && epilogue_.residual) {
#pragma unroll
      for (int part = 0; part < 2; ++part) {
        __syncwarp();
#pragma unroll
        for (int pass = 0; pass < kPasses; ++pass) strip_[row_of(pass) * kPitch + packet()] = held_[part][pass];
        __syncwarp();
#pragma unroll
        for (int pass = 0; pass < kPasses; ++pass) load_blocks(block_row(pass), held_[part][pass]);
      }
    }
    __syncwarp();
    if (lane() < kRowPackets) strip_[lane()] = bias_;
    __syncwarp();
  }

  __device__ void finish(const float (&sums)[kColumns / 2]) {
    const float floor = epilogue_.relu ? 0 : -INFINITY;
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      // Every row of these blocks is the bias, so each lane receives that of its own columns.
      Packet bias;
      load_blocks(strip_ + 4 * pass + lane() / 8, bias);
#pragma unroll
      for (int index = 0; index < 8; ++index) {
        const int block = index / 2, part = index % 2;
        Packet& held = held_[part][pass];
        float pair[2];
#pragma unroll
        for (int e = 0; e < 2; ++e) {
          pair[e] = sums[16 * pass + 2 * index + e] + element<Half>(bias, 2 * block + e);
          if (kFused) pair[e] = at_least(pair[e], floor) + element<Half>(held, 2 * block + e);
        }
        const __half2 rounded = __floats2half2_rn(pair[0], pair[1]);
        held.words[block] = reinterpret_cast<const uint32_t&>(rounded);
      }
    }
  }

 private:
  __device__ static int lane() { return threadIdx.x % 32; }
  // A lane's place when the warp walks along the strip's rows.
  __device__ static int packet() { return lane() % kRowPackets; }
  __device__ static int row_of(int pass) { return pass * kRowsPerPass + lane() / kRowPackets; }
  __device__ Packet* block_row(int pass) const { return strip_ + lane() % 8 * kPitch + 4 * pass + lane() / 8; }

  __device__ bool has_aligned_rows(const Half* array) const {
    return is_aligned(array, sizeof(Packet)) && extents_.n % kPacketSize<Half> == 0;
  }

  __device__ void store_aligned(Half* corner, int rows) const {
    const int column = packet() * kPacketSize<Half>;
    Half* target = corner + int64_t(row_of(0)) * extents_.n + column;
#pragma unroll 4
    for (int pass = 0; pass < kPasses; ++pass, target += int64_t(kRowsPerPass) * extents_.n) {
      const int row = row_of(pass);
      put(target, strip_[row * kPitch + packet()], row < rows && column < columns_);
    }
  }

  // Each row is a head of single elements up to a 16-byte boundary, whole packets, and a tail of single elements.
  __device__ void store_unaligned(Half* corner, int rows) const {
    Half* start = corner + int64_t(row_of(0)) * extents_.n;
#pragma unroll 4
    for (int pass = 0; pass < kPasses; ++pass, start += int64_t(kRowsPerPass) * extents_.n) {
      const int row = row_of(pass);
      const int head = elements_to_boundary(start), column = head + packet() * kPacketSize<Half>;
      const Packet* source = strip_ + row * kPitch + packet();
      put(start + column, straddle(source[0], source[1], head), row < rows && column + kPacketSize<Half> <= columns_);
    }
    // Four lanes to a row, each with two elements of its head and two of its tail.
    const int row = lane() / 4;
    start = corner + int64_t(row) * extents_.n;
    const Half* source = reinterpret_cast<const Half*>(strip_ + row * kPitch);
    const int head = min(elements_to_boundary(start), columns_), tail_start = head + ((columns_ - head) & ~7);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int column = (i < 2 ? 0 : tail_start) + i % 2 * 4 + lane() % 4;
      put(start + column, source[column], row < rows && column < (i < 2 ? head : columns_));
    }
  }

  template <class Value>
  __device__ void put(Half* target, const Value value, bool is_inside) const {
    const bool atomic = kFused && epilogue_.atomic;
    store_if(is_inside && !atomic, target, value);
    if (is_inside && atomic) atomic_add(target, value);
  }

  // The residual's rows are aligned: see residual_obstacle().
  __device__ void fetch_residual() {
    const int column = packet() * kPacketSize<Half>;
    const int rows = epilogue_.residual && column < columns_ ? rows_ : 0;
#pragma unroll
    for (int index = 0; index < 2 * kPasses; ++index) {
      const int row = row_of(index);
      const Half* source = epilogue_.residual + offset_ + int64_t(row) * extents_.n + column;
      held_[index / kPasses][index % kPasses] = row < rows ? load_streaming(source) : Packet{};
    }
  }

  const Extents& extents_;
  const Epilogue<Half>& epilogue_;
  Packet* strip_;
  int64_t offset_ = 0;  // of the warp's first element
  int rows_ = 0, columns_ = 0;
  Packet bias_ = {};
  Packet held_[2][kPasses] = {};
};

inline const char* residual_obstacle(const Extents& extents, const Half* residual) {
  const bool is_fit = !residual || (is_aligned(residual, sizeof(Packet)) && extents.n % kPacketSize<Half> == 0);
  return is_fit ? nullptr : "the warpgroup schedule needs the residual's rows aligned to 16 bytes";
}

}  // namespace kernels::hopper
