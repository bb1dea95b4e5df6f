// Holds an access against those that a cell remembers. This runs for every load and store, so the usual case is short.
#pragma once
#include "running.h"

namespace warpwatch_ptx {

// A cell of shared memory may still have the accesses of an earlier block, which were to other memory.
template <bool in_shared>
inline bool is_settled(u64 stamp) {
  const BlockOrder& order = block->order;
  return stamp < order.stamp_synchronized && (in_shared || !stamp || stamp >= order.start);
}

inline bool is_own(u64 stamp, u64 own) { return !((stamp ^ own) & ~clock_mask) && !(stamp & asynchronous); }

// Volatile shared memory is how kernels lean on a warp's lockstep, which no GPU since Volta has.
template <bool in_shared>
inline bool is_strong(u32 site) {
  return site & strong && !(in_shared && site & is_volatile);
}

template <bool in_shared>
__attribute__((noinline)) void check_pair(u64 address, u64 stamp, u32 earlier, u32 site) {
  if (!((earlier | site) & writes)) return;
  bool is_same_block = !((stamp ^ block->order.start) >> block_shift);
  if (is_strong<in_shared>(earlier) && is_strong<in_shared>(site) && (is_same_block || !((earlier | site) & of_block)))
    return;
  // A loop round atomicCAS starts from a plain read, and the swap fails if that was stale.
  if ((earlier & swaps && !(site & writes)) || (site & swaps && !(earlier & writes))) return;
  if (!is_ordered(stamp, !in_shared && !(earlier & writes))) report_race(address, stamp, earlier, site);
}

template <bool in_shared>
inline void check_record(u64 address, u64 stamp, u32 earlier, u64 own, u32 site) {
  if (!is_settled<in_shared>(stamp) && !is_own(stamp, own)) check_pair<in_shared>(address, stamp, earlier, site);
}

template <bool in_shared>
inline void check_others(const Cell& cell, u64 address, u64 own, u32 site) {
  check_record<in_shared>(address, cell.others[0], cell.other_sites[0], own, site);
  check_record<in_shared>(address, cell.others[1], cell.other_sites[1], own, site);
}

// The further a thread is, the less is likely to order its access before a later write.
template <bool in_shared>
inline int distance(u64 stamp, u32 earlier, u64 own, u32 site) {
  u64 difference = (stamp ^ own) & ~clock_mask;
  if (is_settled<in_shared>(stamp)) return 0;
  return difference >> block_shift ? 3 : difference >= 32 ? 2 : difference || (earlier ^ site) & writes;
}

// A read, or a strong write: any number of either can be unordered among themselves.
template <bool in_shared>
inline void note_read_or_atomic(Cell& cell, u64 address, u64 own, u32 site) {
  if (!cell.is_redundant) check_record<in_shared>(address, cell.write, cell.write_site, own, site);
  if ((cell.other_sites[0] | cell.other_sites[1] | site) & writes) check_others<in_shared>(cell, address, own, site);
  if (int latest = distance<in_shared>(cell.others[0], cell.other_sites[0], own, site);
      latest && latest >= distance<in_shared>(cell.others[1], cell.other_sites[1], own, site)) {
    cell.others[1] = cell.others[0];
    cell.other_sites[1] = cell.other_sites[0];
  }
  cell.others[0] = own;
  cell.other_sites[0] = site;
}

// A thread that reads back what atomics have made of a cell comes after them, as the last block does that then clears
// a counter.
inline void note_observing(Cell& cell) {
  for (int i = 0; i < 2; ++i)
    if (cell.other_sites[i] & writes && !(cell.other_sites[i] & (of_block | is_volatile))) cell.others[i] = cell.other_sites[i] = 0;
}

// `stamp` differs from `own` for an asynchronous copy.
template <bool in_shared, class KeepsValue>
inline void note_plain_write(Cell& cell, u64 address, u64 own, u64 stamp, u32 site, KeepsValue keeps_value) {
  bool is_contested = !is_settled<in_shared>(cell.write) && !is_own(cell.write, own) && !is_ordered(cell.write, false);
  bool is_redundant = (is_contested || (cell.is_redundant && !is_settled<in_shared>(cell.write))) && keeps_value();
  if (!is_redundant) {
    if (is_contested) report_race(address, cell.write, cell.write_site, site);
    check_others<in_shared>(cell, address, own, site);
    cell.others[0] = cell.others[1] = cell.other_sites[0] = cell.other_sites[1] = 0;
  }
  cell.write = stamp;
  cell.write_site = site;
  cell.is_redundant = is_redundant;
  cell.is_flag = false;
}

}  // namespace warpwatch_ptx
