// The gradients, with h = 1 + two_embed and Q[i,j,m] = Σ_c em[i,j,c]·dy[i,c,m]:
//
//   dy_dem_x[i,j] = w·Σₘ h·G′·Q      dy_dem[i,j,c] = w·Σₘ h·G·dy[i,c,m]      dy_dtwo[i,j,m] = w·G·Q
//
// A team walks its atom once for each slice of the channels, with that slice of dy in registers, and adds the slice's
// share to the outputs. The same lane adds every share of an element, so their order is fixed. Teams pass through the
// slices, and down the rows, at about the same pace, and so find each other's rows in the L1 cache.
#pragma once

#include "tabulate/neighbours.h"

namespace kernels::tabulate {

template <class T>
struct Gradients {
  T* em_x;
  T* em;
  T* two_embed;
};

// Sums two values over a pair of lanes in one shuffle: the lower lane receives the sum of a, the upper that of b.
template <class T>
__device__ inline T split_sum(T a, T b, int distance) {
  const bool is_upper = threadIdx.x & distance;
  return (is_upper ? b : a) + shuffle_xor(is_upper ? a : b, distance);
}

template <class T>
struct SlotSums {
  T at[kComponents + 1];  // of em, then of x
};

// Sums five values over a team in six shuffles, which leave that of em[c] in lane 2c and that of x in each odd lane.
template <class T>
__device__ inline void sum_over_team(const SlotSums<T>& own, SlotSums<T>* total) {
  const T even = split_sum(own.at[0], own.at[2], 4), odd = split_sum(own.at[1], own.at[3], 4);
  T x = own.at[kComponents];
  x += shuffle_xor(x, 4);
  x += shuffle_xor(x, 2);
  const T sum = split_sum(split_sum(even, odd, 2), x, 1);
  const int lane = threadIdx.x % kTeam;
  if (lane % 2 == 0 || lane == 1) total->at[lane == 1 ? kComponents : lane / 2] = sum;
}

// The first slice writes and the others add. The add is atomic only because that spares waiting for the old value.
template <class T>
__device__ inline void contribute(T* target, T share, bool is_first) {
  if (is_first) {
    *target = share;
  } else {
    atomicAdd(target, share);
  }
}

template <class T>
__device__ inline void contribute_round(const Gradients<T>& out, const Walk<T>& walk, const SlotSums<T>* sums,
                                        bool is_first) {
  const int lane = threadIdx.x % kTeam;
#pragma unroll
  for (int pass = 0; pass < kComponents; ++pass) {
    const int element = pass * kTeam + lane, slot = element / kComponents;
    if (slot >= walk.count) continue;
    const T share = walk.weight(slot) * sums[slot].at[element % kComponents];
    contribute(out.em + walk.pair(0) * kComponents + element, share, is_first);
  }
  if (lane < walk.count) contribute(out.em_x + walk.pair(lane), sums[lane].at[kComponents], is_first);
}

// Of an array with `width` elements for each slot.
template <class T>
__device__ inline void clear_slots(T* array, int width, int64_t first_pair, int64_t end_pair) {
#pragma unroll 1
  for (int64_t i = first_pair * width + threadIdx.x % kTeam; i < end_pair * width; i += kTeam) array[i] = 0;
}

template <class T>
__device__ inline void add_slice(int first_strip, const Table<T>& table, const Neighbours<T>& neighbours, const T* dy,
                                 const Gradients<T>& out) {
  __shared__ Board<Neighbour<T>> boards[kTeams];
  __shared__ SlotSums<T> all_sums[kTeams][kTeam];
  Neighbour<T>* board = boards[threadIdx.x / kTeam].of;
  SlotSums<T>* sums = all_sums[threadIdx.x / kTeam];
  Slice<T> slice(table, first_strip);
  constexpr int kChannels = Slice<T>::kChannels;
  const bool is_first = first_strip == 0;
  const int64_t atom = team_atom();
  Components<T> dy_of[kChannels] = {};
#pragma unroll
  for (int n = 0; n < kChannels; ++n) {
    if (atom >= neighbours.atoms || !slice.owns(n)) continue;
#pragma unroll
    for (int c = 0; c < kComponents; ++c)
      dy_of[n].at[c] = dy[(atom * kComponents + c) * table.channels + slice.channel(n)];
  }

  Walk<T> walk(neighbours);
  while (walk.advance(table)) {
    board[threadIdx.x % kTeam] = walk.own;
    warp_barrier();
    SlotSums<T> own = {};
    walk.template for_each_slot<true>([&](int slot, auto is_plain) {
      constexpr bool kIsPlain = decltype(is_plain)::value;
      const bool is_live = kIsPlain || slot < walk.count;
      const Neighbour<T> neighbour = board[slot];
      if (is_live) slice.seek(neighbour.place.row);
      // The slot before is summed while this one's row is on its way.
      if (slot > 0) sum_over_team(own, &sums[slot - 1]);
      if (!is_live) return;

      Embedding<T> g[kChannels];
      embed<kIsPlain>(slice, table, neighbour.place.offset, neighbours.em_x + walk.pair(slot), g);
      own = {};
#pragma unroll
      for (int n = 0; n < kChannels; ++n) {
        T q = 0;  // times the weight
#pragma unroll
        for (int c = 0; c < kComponents; ++c) q += neighbour.em.at[c] * dy_of[n].at[c];
        if (!kIsPlain && neighbours.two_embed && slice.owns(n)) {
          const int64_t element = walk.pair(slot) * table.channels + slice.channel(n);
          const T h = 1 + neighbours.two_embed[element];
          out.two_embed[element] = g[n].value * q;
          g[n] = {h * g[n].value, h * g[n].slope};
        }
#pragma unroll
        for (int c = 0; c < kComponents; ++c) own.at[c] += g[n].value * dy_of[n].at[c];
        own.at[kComponents] += g[n].slope * q;
      }
    });
    sum_over_team(own, &sums[kTeam - 1]);
    warp_barrier();
    contribute_round(out, walk, sums, is_first);
  }

  if (!is_first || atom >= neighbours.atoms) return;
  const int64_t first_folded = atom * neighbours.slots + walk.end(), end = (atom + 1) * neighbours.slots;
  clear_slots(out.em_x, 1, first_folded, end);
  clear_slots(out.em, kComponents, first_folded, end);
  if (out.two_embed) clear_slots(out.two_embed, table.channels, first_folded, end);
}

template <class T>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    grad(Table<T> table, Neighbours<T> neighbours, const T* dy, Gradients<T> out) {
  for (int strip = 0; strip < table.strips; strip += kSliceStrips) add_slice(strip, table, neighbours, dy, out);
}

}  // namespace kernels::tabulate
