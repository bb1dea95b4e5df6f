// A team's walk along one atom's neighbours, eight slots at a time.
//
// Each lane reads one slot and looks it up; the team then shares the eight through shared memory. In a sorted list the
// first slot that has the last slot's x and no direction stands for the whole tail: its weight is the tail's length.
#pragma once

#include <type_traits>

#include "platform/warp.h"
#include "tabulate/table.h"

namespace kernels::tabulate {

constexpr int kComponents = 4;
constexpr int kThreads = 128, kTeams = kThreads / kTeam;
constexpr int kResidentBlocks = 3;  // caps the registers: two blocks hide too little waiting, and four would spill

__device__ inline int64_t team_atom() { return int64_t(blockIdx.x) * kTeams + threadIdx.x / kTeam; }

template <class T>
struct Neighbours {
  const T* em_x;
  const T* em;
  const T* two_embed;
  int atoms, slots;
  bool is_sorted;
};

template <class T>
struct alignas(16) Components {
  T at[kComponents];
};

// What one lane tells its team about a slot.
template <class T>
struct alignas(16) Neighbour {
  Components<T> em;  // times the weight
  Place<T> place;
};

// The padding puts the teams of a warp in different banks.
template <class Entry>
struct Board {
  Entry of[kTeam];
  char padding[16];
};

template <class T>
__device__ inline Components<T> load_components(const T* array, int64_t pair) {
  if (is_aligned(array, 16)) return reinterpret_cast<const Components<T>*>(array)[pair];
  const T* source = array + pair * kComponents;
  return {{source[0], source[1], source[2], source[3]}};
}

template <class T>
__device__ inline Components<T> scaled(Components<T> values, T factor) {
#pragma unroll
  for (int c = 0; c < kComponents; ++c) values.at[c] *= factor;
  return values;
}

// All lanes of a warp walk together, until its last team is done. A team past the last atom has no neighbours.
template <class T>
class Walk {
 public:
  int count = 0;     // slots of this round that carry weight
  Neighbour<T> own;  // this lane's slot

  __device__ explicit Walk(const Neighbours<T>& neighbours)
      : neighbours_(neighbours),
        first_pair_(team_atom() * neighbours.slots),
        is_done_(team_atom() >= neighbours.atoms || neighbours.slots == 0) {
    if (!is_done_) last_x_ = neighbours.em_x[first_pair_ + neighbours.slots - 1];
    fetch();
  }

  // Moves to the next round; false when the whole warp has finished.
  __device__ bool advance(const Table<T>& table) {
    if (warp_ballot(!is_done_) == 0) return false;
    const int lane = threadIdx.x % kTeam, left = is_done_ ? 0 : neighbours_.slots - next_slot_;
    const bool has_no_direction = em_.at[1] == 0 && em_.at[2] == 0 && em_.at[3] == 0;
    const bool is_padding = neighbours_.is_sorted && lane < left && x_ == last_x_ && has_no_direction;
    const int first_lane = threadIdx.x % kWarpWidth - lane;
    const int padding = int(warp_ballot(is_padding) >> first_lane) & ((1 << kTeam) - 1);
    const int tail = padding ? __ffs(padding) - 1 : kTeam;

    count = min(min(tail + 1, kTeam), left);
    last_weight_ = padding ? left - tail : 1;
    own = {scaled(em_, weight(lane)), table.locate(x_)};

    is_plain_ = warp_ballot(count < kTeam || table.clamped(x_) != x_) == 0 && !neighbours_.two_embed;
    round_pair_ = first_pair_ + next_slot_;
    next_slot_ += count;
    is_done_ = padding || left <= kTeam;
    fetch();
    return true;
  }

  // Calls step(slot, is_plain) for each slot of the round; with kInUnison every lane makes all eight calls. Most rounds
  // are plain: full, inside the table and without two_embed. They get code of their own, with none of those tests.
  template <bool kInUnison = false, class Step>
  __device__ void for_each_slot(Step step) const {
    if (is_plain_) {
#pragma unroll
      for (int slot = 0; slot < kTeam; ++slot) step(slot, std::true_type());
    } else {
#pragma unroll 1
      for (int slot = 0; slot < (kInUnison ? kTeam : count); ++slot) step(slot, std::false_type());
    }
  }

  // The index in [atoms, slots] of this round's nth slot.
  __device__ int64_t pair(int n) const { return round_pair_ + n; }

  __device__ T weight(int n) const { return T(n == count - 1 ? last_weight_ : 1); }

  // Whether this lane has a slot in the next round, and which.
  __device__ bool has_next() const { return !is_done_ && next_slot_ + int(threadIdx.x % kTeam) < neighbours_.slots; }
  __device__ int64_t next_pair() const { return first_pair_ + next_slot_ + threadIdx.x % kTeam; }

  // After the walk, the first slot that was folded away.
  __device__ int end() const { return next_slot_; }

 private:
  // A round ahead of its use, to hide the wait.
  __device__ void fetch() {
    if (!has_next()) return;
    x_ = neighbours_.em_x[next_pair()];
    em_ = load_components(neighbours_.em, next_pair());
  }

  const Neighbours<T>& neighbours_;
  int64_t first_pair_, round_pair_ = 0;
  int next_slot_ = 0, last_weight_ = 1;
  bool is_done_, is_plain_ = false;
  T last_x_ = 0, x_ = 0;
  Components<T> em_ = {};
};

// G and G′ for each of the lane's channels, in the row that the slice holds.
template <bool kIsInside, class T>
__device__ inline void embed(const Slice<T>& slice, const Table<T>& table, T offset, const T* x,
                             Embedding<T> (&g)[Slice<T>::kChannels]) {
#pragma unroll
  for (int n = 0; n < slice.kChannels; ++n) g[n] = slice.evaluate(n, offset);
  if constexpr (!kIsInside) {
    const T overshoot = *x - table.clamped(*x);
#pragma unroll
    for (int n = 0; n < slice.kChannels; ++n) g[n].value += overshoot * g[n].slope;
  }
}

}  // namespace kernels::tabulate
