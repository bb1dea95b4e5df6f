// Moves matrices between memory and a warp's registers. Lanes fetch pieces of 16 bytes, and then share them out.
#include <string.h>

#include "fragments.h"

namespace warpwatch_ptx {
namespace {

struct Tiles {
  u32 count;
  bool transposes;
  u32* registers;
  u16 row[8];  // Lane l has row l % 8 of tile l / 8.
};

template <bool loads>
void exchange_tiles(void* const* lanes) {
  const Tiles first = of_lane<Tiles>(lanes, 0);
  for (u32 tile = 0; tile < first.count; ++tile) {
    for (int lane = 0; lane < warp_lanes; ++lane) {
      auto element = [&](int half) -> u16& {
        int line = lane / 4, along = lane % 4 * 2 + half;
        return of_lane<Tiles>(lanes, 8 * tile + (first.transposes ? along : line)).row[first.transposes ? line : along];
      };
      u32& held = of_lane<Tiles>(lanes, lane).registers[tile];
      if (loads) held = element(0) | u32(element(1)) << 16;
      else element(0) = held, element(1) = held >> 16;
    }
  }
}

void transpose_registers(void* const* lanes) {
  u16 tile[8][8];
  for (int lane = 0; lane < warp_lanes; ++lane) memcpy(&tile[lane / 4][lane % 4 * 2], lanes[lane], sizeof(u32));
  for (int lane = 0; lane < warp_lanes; ++lane)
    of_lane<u32>(lanes, lane) = tile[lane % 4 * 2][lane / 4] | u32(tile[lane % 4 * 2 + 1][lane / 4]) << 16;
}

constexpr int most_pieces_in_lane = 2;

struct Transfer {
  const Fragment& fragment;
  bool is_transposed;
  u64 address;
  s64 stride;
  void* registers;
  u32 site;
  char pieces[most_pieces_in_lane][piece_bytes];  // Of the matrix without its gaps. Lane l has turns l and l + 32.

  int bytes() const { return fragment.lines * fragment.length * bits_of(fragment.type) / 8; }
  int row_bytes() const { return (is_transposed ? fragment.lines : fragment.length) * bits_of(fragment.type) / 8; }

  // Neighbouring lanes take the same piece of neighbouring rows, as a GPU's do, so that they meet in the same banks.
  u32 piece_of(u32 turn) const {
    u32 across = row_bytes() > piece_bytes ? row_bytes() / piece_bytes : 1, rows = bytes() / piece_bytes / across;
    return turn % rows * across + turn / rows;
  }

  // A GPU's accesses may be as narrow as one element, so no more alignment than that is asked for.
  template <class Access>
  void each_access(Access access) {
    u32 row = row_bytes(), low_bits = address | stride | row | piece_bytes, size = low_bits & -low_bits;
    if (u32 least = bits_of(fragment.type) / 8; size < least) size = least;
    for (u32 turn = special(lane_number); turn < u32(bytes() / piece_bytes); turn += warp_lanes)
      for (u32 first = piece_of(turn) * piece_bytes, at = first; at < first + piece_bytes; at += size)
        access(address + at / row * stride + at % row, size, pieces[turn / warp_lanes] + at % piece_bytes);
  }
};

// An element is moved as `Unit`s. Those narrower than a byte are never transposed, and move as whole runs.
template <bool loads, class Unit>
void exchange_units(void* const* lanes, char* matrix, int units_in_run) {
  const Transfer& first = of_lane<Transfer>(lanes, 0);
  int row = first.row_bytes(), bits = bits_of(first.fragment.type);
  int line_step = first.is_transposed ? sizeof(Unit) : row, unit_step = first.is_transposed ? row : sizeof(Unit);
  each_run(first.fragment, [=](int lane, int index, int line, int start) {
    char* held = static_cast<char*>(of_lane<Transfer>(lanes, lane).registers) + index * units_in_run * sizeof(Unit);
    char* stored = matrix + line * line_step + start * bits / (8 * sizeof(Unit)) * unit_step;
    for (int unit = 0; unit < units_in_run; ++unit, held += sizeof(Unit), stored += unit_step)
      memcpy(loads ? held : stored, loads ? stored : held, sizeof(Unit));
  });
}

template <bool loads>
void exchange_fragment(void* const* lanes) {
  const Transfer& first = of_lane<Transfer>(lanes, 0);
  for (int lane = 1; lane < warp_lanes; ++lane) {
    const Transfer& other = of_lane<Transfer>(lanes, lane);
    if (other.address != first.address || other.stride != first.stride)
      fault(first.site, "all lanes of a warp must give a wmma load or store the same address and stride");
  }
  // The ISA asks for more than this, which kernels that pad their rows often do not keep.
  if ((first.address | first.stride) % 4) fault(first.site, "misaligned address or stride in a wmma load or store");
  char matrix[warp_lanes * most_pieces_in_lane][piece_bytes];
  auto piece = [&](int index) { return of_lane<Transfer>(lanes, index % warp_lanes).pieces[index / warp_lanes]; };
  int pieces = first.bytes() / piece_bytes, bits = bits_of(first.fragment.type);
  int unit_bits = first.is_transposed ? bits : 32, units = first.fragment.run * bits / unit_bits;
  for (int index = 0; loads && index < pieces; ++index)
    memcpy(matrix[first.piece_of(index)], piece(index), piece_bytes);
  (unit_bits == 8    ? exchange_units<loads, u8>
   : unit_bits == 16 ? exchange_units<loads, u16>
   : unit_bits == 32 ? exchange_units<loads, u32>
                     : exchange_units<loads, u64>)(lanes, reinterpret_cast<char*>(matrix), units);
  for (int index = 0; !loads && index < pieces; ++index)
    memcpy(piece(index), matrix[first.piece_of(index)], piece_bytes);
}

}  // namespace

void load_tiles(u64 row, u32 count, bool transposes, u32* registers, u32 site) {
  Tiles own{count, transposes, registers, {}};
  synchronize_warp(~0u, site);
  if (special(lane_number) < 8 * count) memcpy(own.row, load(row, piece_bytes, site), piece_bytes);
  with_whole_warp("ldmatrix", exchange_tiles<true>, &own, site);
  synchronize_warp(~0u, site);
}

void store_tiles(u64 row, u32 count, bool transposes, u32* registers, u32 site) {
  Tiles own{count, transposes, registers, {}};
  with_whole_warp("stmatrix", exchange_tiles<false>, &own, site);
  synchronize_warp(~0u, site);
  if (special(lane_number) < 8 * count) store(row, piece_bytes, site, own.row);
  synchronize_warp(~0u, site);
}

u32 transpose_tile(u32 value, u32 site) {
  with_whole_warp("movmatrix", transpose_registers, &value, site);
  return value;
}

void load_fragment(const Fragment& fragment, bool is_transposed, u64 address, s64 stride, void* registers, u32 site) {
  Transfer own{fragment, is_transposed, address, stride, registers, site, {}};
  synchronize_warp(~0u, site);
  own.each_access([=](u64 from, u32 bytes, char* to) { memcpy(to, load(from, bytes, site), bytes); });
  with_whole_warp("wmma.load", exchange_fragment<true>, &own, site);
  synchronize_warp(~0u, site);
}

void store_fragment(const Fragment& fragment, bool is_transposed, u64 address, s64 stride, void* registers, u32 site) {
  Transfer own{fragment, is_transposed, address, stride, registers, site, {}};
  with_whole_warp("wmma.store", exchange_fragment<false>, &own, site);
  synchronize_warp(~0u, site);
  own.each_access([=](u64 to, u32 bytes, char* from) { store(to, bytes, site, from); });
  synchronize_warp(~0u, site);
}

}  // namespace warpwatch_ptx
