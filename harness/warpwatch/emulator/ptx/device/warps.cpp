// What the lanes of a warp do together.
#include "running.h"

namespace warpwatch_ptx {
namespace {

runtime::Group masked(u32 mask) { return {mask, true}; }

// A lane has its earlier loads' values by the time that it hands one on, so a warp may reduce a row and then overwrite
// it. That goes for global memory alone: in shared memory compute-sanitizer reports it too.
void note_exchange(u32 mask) {
  const runtime::Thread& thread = *runtime::running_thread;
  WarpOrder& warp = block->order.warps[thread.number / 32];
  // One lane often waits for a flag, and tells the others.
  if (Knowledge& acquired = this_thread().order.acquired; !acquired.is_empty())
    warp.acquired.add(acquired), acquired.clear();
  bool is_last = !(thread.warp->live & ~thread.warp->at_collective & ~runtime::bit(thread.lane) & mask);
  if (!is_last) return;
  tick();
  warp.exchanged = block->order.now;
}

// With no mask, the lanes that are furthest behind in the code go first.
runtime::Vote meet_those_here(u32 site) {
  runtime::Step step;
  step.position = site & site_number;
  return runtime::vote({~0ull, false}, true, site_of(site));
}

void resolve_synchronizing(void* const*, runtime::Lanes active) {
  const runtime::Thread& thread = *runtime::running_thread;
  synchronize_lanes(thread.number & ~31, active, active == thread.warp->live);
}

constexpr runtime::Collective synchronizing{"warp barrier", resolve_synchronizing};

}  // namespace

u64 shuffle(Shuffle mode, u32 value, u32 chosen, u32 limits, u32 mask, u32 site) {
  int lane = thread_number() % 32, offset = chosen & 31, segment = limits >> 8 & 31;
  int first = lane & segment, last = first | (limits & 31 & ~segment);
  int source = mode == Shuffle::up     ? lane - offset
               : mode == Shuffle::down ? lane + offset
               : mode == Shuffle::bfly ? lane ^ offset
                                       : first | (offset & ~segment);
  bool is_in_range = mode == Shuffle::up ? source >= last : source <= last;
  note_exchange(mask);
  u64 result = runtime::shuffle(masked(mask), value, is_in_range ? source : lane, site_of(site));
  if (int filler = result >> 32 ? doubt(site, 0, source) : -1; filler >= 0) result = filler * 0x01010101u;
  return u32(result) | u64(is_in_range) << 32;
}

Ballot ballot(bool predicate, u32 mask, u32 site) {
  note_exchange(mask);
  runtime::Vote vote = runtime::vote(masked(mask), predicate, site_of(site));
  return {u32(vote.active), u32(vote.agreed)};
}

Ballot matching(u64 value, u32 mask, u32 site) {
  note_exchange(mask);
  runtime::Vote vote = runtime::match(masked(mask), value, site_of(site));
  return {u32(vote.active), u32(vote.agreed)};
}

u32 reduce(Update update, Element element, u32 value, u32 mask, u32 site) {
  runtime::Bits of_each_lane[32];
  note_exchange(mask);
  runtime::Lanes rest = runtime::gather(masked(mask), value, of_each_lane, site_of(site));
  u32 result = of_each_lane[runtime::first_lane(rest)];
  while (rest &= rest - 1) combine(update, element, &result, &of_each_lane[runtime::first_lane(rest)], false);
  return result;
}

u32 active_lanes(u32 site) { return meet_those_here(site).active; }

// Code that leans on lockstep is reported as a race. With a waiver, this gives it the result that it has on a GPU.
void keep_in_step(u32 site) { meet_those_here(site); }

void synchronize_warp(u32 mask, u32 site) { runtime::meet(synchronizing, masked(mask), nullptr, site_of(site)); }

void with_whole_warp(const char* name, void (*work)(void* const*), void* operands, u32 site) {
  note_exchange(~0u);
  runtime::once_per_warp(name, work, operands, site_of(site));
}

}  // namespace warpwatch_ptx
