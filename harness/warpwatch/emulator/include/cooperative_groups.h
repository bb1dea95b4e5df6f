// Cooperative groups of the grid, the block, its tiles and the coalesced lanes, with reductions and scans.
#pragma once
#pragma GCC system_header
#include <cuda_runtime.h>

namespace cooperative_groups {

// Some lanes of one warp or, when there are none, the whole block.
class thread_group {
 public:
  explicit thread_group(warpwatch_emulator::Lanes lanes = 0) : lanes_(lanes) {}
  unsigned size() const { return lanes_ ? __popcll(lanes_) : blockDim.x * blockDim.y * blockDim.z; }
  unsigned num_threads() const { return size(); }
  unsigned thread_rank() const {
    if (lanes_) return __popcll(lanes_ & ((1ull << __lane_id()) - 1));
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
  void sync(WARPWATCH_SITE) const { lanes_ ? warp_barrier({lanes_, true}, site) : __syncthreads(site); }

 protected:
  warpwatch_emulator::Lanes lanes_;
};

struct thread_block : thread_group {
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_dim() { return blockDim; }
  static dim3 dim_threads() { return blockDim; }
};

struct grid_group {
  static bool is_valid() { return true; }
  static dim3 block_index() { return blockIdx; }
  static dim3 group_dim() { return gridDim; }
  static dim3 dim_blocks() { return gridDim; }
  static size_t num_blocks() { return size_t(gridDim.x) * gridDim.y * gridDim.z; }
  static size_t block_rank() { return (size_t(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
  static size_t size() { return num_blocks() * thread_group().size(); }
  static size_t num_threads() { return size(); }
  static size_t thread_rank() { return block_rank() * thread_group().size() + thread_group().thread_rank(); }
  static void sync(WARPWATCH_SITE) { grid_barrier(site); }
};
inline grid_group this_grid() { return {}; }
inline void sync(grid_group, WARPWATCH_SITE) { grid_barrier(site); }

class coalesced_group : public thread_group {
 public:
  coalesced_group(warpwatch_emulator::Lanes lanes, unsigned rank = 0, unsigned count = 1)
      : thread_group(lanes), rank_in_parent_(rank), groups_in_parent_(count) {}
  unsigned meta_group_rank() const { return rank_in_parent_; }
  unsigned meta_group_size() const { return groups_in_parent_; }

  template <class T>
  T shfl(T value, unsigned rank, WARPWATCH_SITE) const {
    warpwatch_emulator::Lanes rest = lanes_;
    for (rank %= size(); rank; --rank) rest &= rest - 1;
    struct Words { warpwatch_emulator::Bits word[(sizeof(T) + 7) / 8]; };
    Words words = warpwatch_emulator::reinterpret<Words>(value);
    for (auto& word : words.word) word = shuffle({lanes_, true}, word, __builtin_ctzll(rest), site);
    return warpwatch_emulator::reinterpret<T>(words);
  }
  template <class T>
  T shfl_up(T value, unsigned by, WARPWATCH_SITE) const {
    return from(value, thread_rank() - by, site);
  }
  template <class T>
  T shfl_down(T value, unsigned by, WARPWATCH_SITE) const {
    return from(value, thread_rank() + by, site);
  }
  template <class T>
  T shfl_xor(T value, unsigned bits, WARPWATCH_SITE) const {
    return from(value, thread_rank() ^ bits, site);
  }

  int any(int predicate, WARPWATCH_SITE) const { return ballot(predicate, site) != 0; }
  int all(int predicate, WARPWATCH_SITE) const { return ballot(!predicate, site) == 0; }
  warpwatch_emulator::LaneMask ballot(int predicate, WARPWATCH_SITE) const {
    warpwatch_emulator::LaneMask agreed = vote({lanes_, true}, predicate, site).agreed, by_rank = 0, rank_bit = 1;
    for (auto rest = lanes_; rest; rest &= rest - 1, rank_bit <<= 1)
      if (agreed & rest & -rest) by_rank |= rank_bit;
    return by_rank;
  }

 private:
  template <class T>
  T from(T value, unsigned rank, warpwatch_emulator::Site site) const {
    return shfl(value, rank < size() ? rank : thread_rank(), site);
  }
  unsigned rank_in_parent_, groups_in_parent_;
};

inline thread_block this_thread_block() { return thread_block(); }
inline coalesced_group coalesced_threads(WARPWATCH_SITE) { return coalesced_group(__ballot(true, site)); }
inline void sync(const thread_group& group, WARPWATCH_SITE) { group.sync(site); }

inline coalesced_group tiled_partition(const thread_group& parent, unsigned size, WARPWATCH_SITE) {
  constexpr int widest = warpwatch_emulator::warp_width;
  if (!size || size > widest || (size & (size - 1)))
    fail(site, "the emulator lacks tiles of %u threads: the size must be a power of two up to %d", size, widest);
  return {~0ull >> (64 - size) << (__lane_id() & -size), parent.thread_rank() / size,
          (parent.size() + size - 1) / size};
}

template <unsigned threads, class Parent = void>
struct thread_block_tile : coalesced_group {
  static_assert(threads <= warpwatch_emulator::warp_width, "the emulator lacks tiles that are larger than a warp");
  explicit thread_block_tile(const coalesced_group& lanes) : coalesced_group(lanes) {}
  template <class Other> thread_block_tile(const thread_block_tile<threads, Other>& same) : coalesced_group(same) {}
  static constexpr unsigned size() { return threads; }
  static constexpr unsigned num_threads() { return threads; }
};

template <unsigned threads, class Parent>
thread_block_tile<threads, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<threads, Parent>(tiled_partition(parent, threads));
}

template <class T> struct plus { T operator()(T a, T b) const { return a + b; } };
template <class T> struct less { T operator()(T a, T b) const { return b < a ? b : a; } };
template <class T> struct greater { T operator()(T a, T b) const { return a < b ? b : a; } };
template <class T> struct bit_and { T operator()(T a, T b) const { return a & b; } };
template <class T> struct bit_or { T operator()(T a, T b) const { return a | b; } };
template <class T> struct bit_xor { T operator()(T a, T b) const { return a ^ b; } };

template <class T, class Combine = plus<T>>
T inclusive_scan(const coalesced_group& group, T value, Combine combine = {}, WARPWATCH_SITE) {
  for (unsigned by = 1; by < group.size(); by *= 2) {
    T earlier = group.shfl_up(value, by, site);
    if (group.thread_rank() >= by) value = combine(earlier, value);
  }
  return value;
}

template <class T, class Combine = plus<T>>
T exclusive_scan(const coalesced_group& group, T value, Combine combine = {}, WARPWATCH_SITE) {
  T earlier = group.shfl_up(inclusive_scan(group, value, combine, site), 1, site);
  return group.thread_rank() ? earlier : T{};
}

template <class T, class Combine>
T reduce(const coalesced_group& group, T value, Combine combine, WARPWATCH_SITE) {
  return group.shfl(inclusive_scan(group, value, combine, site), group.size() - 1, site);
}

}  // namespace cooperative_groups
