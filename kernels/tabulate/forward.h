// The forward sum, and its derivative along (v_x, v_em, v_two), with h = 1 + two_embed:
//
//   out[i,c,m]   = Σⱼ w·em[i,j,c]·h·G
//   dz_dy[i,c,m] = Σⱼ w·(v_em[i,j,c]·h·G + em[i,j,c]·(h·G′·v_x[i,j] + G·v_two[i,j,m]))
//
// A team sums one atom's neighbours for one slice of the channels, in registers. The slice is blockIdx.y, so the blocks
// that run together have the same one, and find its rows in the L1 cache.
#pragma once

#include "tabulate/neighbours.h"

namespace kernels::tabulate {

template <class T>
struct Direction {
  const T* em_x;
  const T* em;
  const T* two_embed;
};

template <class T>
struct alignas(16) MovingNeighbour {
  Neighbour<T> neighbour;  // without two_embed, its em is multiplied by v_x as well
  Components<T> v_em;      // times the weight
};

template <class T>
__device__ inline void store_sums(const Slice<T>& slice, const Components<T>* sums, int channels, T* out) {
#pragma unroll
  for (int n = 0; n < slice.kChannels; ++n) {
    if (!slice.owns(n)) continue;
#pragma unroll
    for (int c = 0; c < kComponents; ++c)
      out[(team_atom() * kComponents + c) * channels + slice.channel(n)] = sums[n].at[c];
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads, kResidentBlocks) forward(Table<T> table, Neighbours<T> neighbours, T* out) {
  __shared__ Board<Neighbour<T>> boards[kTeams];
  Neighbour<T>* board = boards[threadIdx.x / kTeam].of;
  Slice<T> slice(table, blockIdx.y * kSliceStrips);
  constexpr int kChannels = Slice<T>::kChannels;
  Components<T> sums[kChannels] = {};
  Walk<T> walk(neighbours);
  while (walk.advance(table)) {
    board[threadIdx.x % kTeam] = walk.own;
    warp_barrier();
    walk.for_each_slot([&](int slot, auto is_plain) {
      constexpr bool kIsPlain = decltype(is_plain)::value;
      const Neighbour<T> neighbour = board[slot];
      Embedding<T> g[kChannels];
      slice.seek(neighbour.place.row);
      embed<kIsPlain>(slice, table, neighbour.place.offset, neighbours.em_x + walk.pair(slot), g);
#pragma unroll
      for (int n = 0; n < kChannels; ++n) {
        if (!kIsPlain && neighbours.two_embed && slice.owns(n))
          g[n].value *= 1 + neighbours.two_embed[walk.pair(slot) * table.channels + slice.channel(n)];
#pragma unroll
        for (int c = 0; c < kComponents; ++c) sums[n].at[c] += neighbour.em.at[c] * g[n].value;
      }
    });
    warp_barrier();
  }
  if (team_atom() < neighbours.atoms) store_sums(slice, sums, table.channels, out);
}

template <class T>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    grad_grad(Table<T> table, Neighbours<T> neighbours, Direction<T> v, T* dz_dy) {
  __shared__ Board<MovingNeighbour<T>> boards[kTeams];
  MovingNeighbour<T>* board = boards[threadIdx.x / kTeam].of;
  Slice<T> slice(table, blockIdx.y * kSliceStrips);
  constexpr int kChannels = Slice<T>::kChannels;
  const int lane = threadIdx.x % kTeam;
  Components<T> sums[kChannels] = {};
  Walk<T> walk(neighbours);
  Components<T> v_em = {};
  T v_x = 0;
  const auto fetch = [&] {
    if (!walk.has_next()) return;
    v_em = load_components(v.em, walk.next_pair());
    v_x = v.em_x[walk.next_pair()];
  };
  fetch();
  while (walk.advance(table)) {
    const Components<T> em = scaled(walk.own.em, neighbours.two_embed ? 1 : v_x);
    board[lane] = {{em, walk.own.place}, scaled(v_em, walk.weight(lane))};
    fetch();
    warp_barrier();
    walk.for_each_slot([&](int slot, auto is_plain) {
      constexpr bool kIsPlain = decltype(is_plain)::value;
      const MovingNeighbour<T> moving = board[slot];
      Embedding<T> g[kChannels];
      slice.seek(moving.neighbour.place.row);
      embed<kIsPlain>(slice, table, moving.neighbour.place.offset, neighbours.em_x + walk.pair(slot), g);
      if (!kIsPlain && neighbours.two_embed) {
#pragma unroll
        for (int n = 0; n < kChannels; ++n) {
          if (!slice.owns(n)) continue;
          const int64_t element = walk.pair(slot) * table.channels + slice.channel(n);
          const T h = 1 + neighbours.two_embed[element];
          g[n] = {h * g[n].value, h * g[n].slope * v.em_x[walk.pair(slot)] + g[n].value * v.two_embed[element]};
        }
      }
#pragma unroll
      for (int n = 0; n < kChannels; ++n) {
#pragma unroll
        for (int c = 0; c < kComponents; ++c) {
          sums[n].at[c] += moving.v_em.at[c] * g[n].value;
          sums[n].at[c] += moving.neighbour.em.at[c] * g[n].slope;
        }
      }
    });
    warp_barrier();
  }
  if (team_atom() < neighbours.atoms) store_sums(slice, sums, table.channels, dz_dy);
}

}  // namespace kernels::tabulate
