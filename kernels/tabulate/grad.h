// The gradients, with h = 1 + two_embed and Q[i,j,m] = Σ_c em[i,j,c]·dy[i,c,m]:
//
//   dy_dem_x[i,j] = w·Σₘ h·G′·Q      dy_dem[i,j,c] = w·Σₘ h·G·dy[i,c,m]      dy_dtwo[i,j,m] = w·G·Q
//
// A team walks its atom once for each slice of the channels, with that slice of dy in registers, and adds the slice's
// share to the outputs. The same lane adds every share of a slot, so there are no atomics. The teams of a block pass
// through the slices, and down the rows, at about the same pace, and so find each other's rows in the L1 cache.
#pragma once

#include "tabulate/neighbours.h"

namespace kernels::tabulate {

constexpr int kGradThreads = 384, kGradStrips = 2;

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

// Sums five values over a team in six shuffles. Lane 2c receives the sum of em[c], and each odd lane that of x.
template <class T>
__device__ inline T team_sums(const Components<T>& em, T x) {
  const T even = split_sum(em.at[0], em.at[2], 4), odd = split_sum(em.at[1], em.at[3], 4);
  x += shuffle_xor(x, 4);
  x += shuffle_xor(x, 2);
  return split_sum(split_sum(even, odd, 2), x, 1);
}

template <class T>
__device__ inline void clear_folded_slots(const Gradients<T>& out, int64_t first_pair, int64_t end_pair, int channels) {
  const int lane = threadIdx.x % kTeam;
  for (int64_t pair = first_pair + lane; pair < end_pair; pair += kTeam) {
    out.em_x[pair] = 0;
    store_components(out.em, pair, {});
  }
  if (!out.two_embed) return;
  for (int64_t element = first_pair * channels + lane; element < end_pair * channels; element += kTeam)
    out.two_embed[element] = 0;
}

template <class T>
__global__ void __launch_bounds__(kGradThreads)
    grad(Table<T> table, Neighbours<T> neighbours, const T* dy, Gradients<T> out) {
  constexpr int kTeams = kGradThreads / kTeam, kChannels = Slice<T, kGradStrips>::kChannels;
  __shared__ Board<Neighbour<T>> boards[kTeams];
  Neighbour<T>* board = boards[threadIdx.x / kTeam].of;
  const int lane = threadIdx.x % kTeam;
  const int64_t atom = int64_t(blockIdx.x) * kTeams + threadIdx.x / kTeam;
  T* first_sum = lane == 1 ? &board->place.offset : &board->em.at[lane / 2];
  const bool has_atom = atom < neighbours.atoms;

  for (int index = 0; index * kGradStrips < table.strips; ++index) {
    Slice<T, kGradStrips> slice(table, index);
    Components<T> dy_of[kChannels] = {};
#pragma unroll
    for (int n = 0; n < kChannels; ++n) {
      if (!has_atom || !slice.owns(n)) continue;
#pragma unroll
      for (int c = 0; c < kComponents; ++c)
        dy_of[n].at[c] = dy[(atom * kComponents + c) * table.channels + slice.channel(n)];
    }

    Walk<T> walk(neighbours, atom);
    while (walk.advance(table)) {
      Components<T> total_em = {};
      T total_x = 0;
      if (index > 0 && walk.weight) {
        total_em = load_components(out.em, walk.pair(lane));
        total_x = out.em_x[walk.pair(lane)];
      }
      board[lane] = walk.own;
      warp_barrier();
      walk.template for_each_slot<true>([&](int slot, auto is_plain) {
        constexpr bool kIsPlain = decltype(is_plain)::value;
        Components<T> sum_em = {};
        T sum_x = 0;
        if (kIsPlain || slot < walk.count) {
          const Neighbour<T> neighbour = board[slot];
          Embedding<T> g[kChannels];
          embed<kIsPlain>(slice, table, neighbour.place, neighbours.em_x + walk.pair(slot), g);
          T q[kChannels] = {};  // times the weight
#pragma unroll
          for (int n = 0; n < kChannels; ++n) {
#pragma unroll
            for (int c = 0; c < kComponents; ++c) q[n] += neighbour.em.at[c] * dy_of[n].at[c];
          }
          if (!kIsPlain && neighbours.two_embed) {
#pragma unroll
            for (int n = 0; n < kChannels; ++n) {
              if (!slice.owns(n)) continue;
              const int64_t element = walk.pair(slot) * table.channels + slice.channel(n);
              const T h = 1 + neighbours.two_embed[element];
              out.two_embed[element] = g[n].value * q[n];
              g[n] = {h * g[n].value, h * g[n].slope};
            }
          }
#pragma unroll
          for (int n = 0; n < kChannels; ++n) {
            sum_x += g[n].slope * q[n];
#pragma unroll
            for (int c = 0; c < kComponents; ++c) sum_em.at[c] += g[n].value * dy_of[n].at[c];
          }
        }
        // The sums take the slot's place on the board, once everybody has read it.
        const T sum = team_sums(sum_em, sum_x);
        warp_barrier();
        if (lane % 2 == 0 || lane == 1) first_sum[slot * sizeof(Neighbour<T>) / sizeof(T)] = sum;
      });
      warp_barrier();
      if (walk.weight) {
#pragma unroll
        for (int c = 0; c < kComponents; ++c) total_em.at[c] += T(walk.weight) * board[lane].em.at[c];
        store_components(out.em, walk.pair(lane), total_em);
        out.em_x[walk.pair(lane)] = total_x + board[lane].place.offset;
      }
    }
    if (index == 0 && has_atom)
      clear_folded_slots(out, atom * neighbours.slots + walk.end(), (atom + 1) * neighbours.slots, table.channels);
  }
}

}  // namespace kernels::tabulate
