// Operations across the lanes of a warp, and the rule for which lanes do one together.
#include "state.h"

namespace warpwatch_emulator {
namespace {

constexpr int max_depth = 64;
constexpr unsigned long long patience = 100'000;  // Polls, after which lanes stop waiting for one that is behind them.

int path_of(const Thread& thread, const Step** path) {
  int depth = 0;
  for (const Step* step = thread.step; step && depth < max_depth; step = step->outer) path[depth++] = step;
  return depth;
}

// Negative when `a` is at an earlier point of the program than `b`, and zero at the same point.
int compare_paths(const Thread& a, const Thread& b) {
  const Step *x = a.step, *y = b.step;
  while (x && y && x->position == y->position && x->iteration == y->iteration) x = x->outer, y = y->outer;
  if (!x && !y) return 0;
  const Step *path_a[max_depth], *path_b[max_depth];
  int left_a = path_of(a, path_a), left_b = path_of(b, path_b);
  while (left_a && left_b) {
    const Step &step_a = *path_a[--left_a], &step_b = *path_b[--left_b];
    if (step_a.iteration != step_b.iteration) return step_a.iteration < step_b.iteration ? -1 : 1;
    if (step_a.position != step_b.position) return step_a.position < step_b.position ? -1 : 1;
  }
  return left_b - left_a;
}

int compare_progress(const Thread& a, const Thread& b) {
  if (int order = compare_paths(a, b)) return order;
  if (a.site.line != b.site.line) return a.site.line - b.site.line;
  return a.collective == b.collective ? 0 : strcmp(a.collective->name, b.collective->name);
}

void resolve(Warp& warp, Lanes lanes) {
  void* operands[max_lanes];
  for (Lanes rest = lanes; rest; rest &= rest - 1) operands[first_lane(rest)] = warp.threads[first_lane(rest)].operands;
  running_thread = &warp.threads[first_lane(lanes)];
  const Group& group = running_thread->group;
  if (group.is_exact && group.mask != lanes)
    fail(running_thread->site,
         "the mask 0x%llx of this %s names lane %d, which is not running, and HIP traps on that. Pass __activemask(), "
         "or keep whole waves running",
         group.mask, running_thread->collective->name, first_lane(group.mask & ~lanes));
  running_thread->collective->resolve(operands, lanes);
  running_thread = nullptr;
  warp.at_collective &= ~lanes;
  warp.ready |= lanes;
}

// An operation with a mask goes ahead once every live lane in the mask waits at the same kind with the same mask.
void resolve_masked(Warp& warp) {
  for (Lanes unseen = warp.at_collective; unseen;) {
    const Thread& leader = warp.threads[first_lane(unseen)];
    Lanes needed = leader.group.is_masked ? leader.group.mask & warp.live : 0, present = 0;
    for (Lanes rest = needed & unseen; rest; rest &= rest - 1) {
      const Thread& other = warp.threads[first_lane(rest)];
      if (other.collective == leader.collective && other.group.is_masked && other.group.mask == leader.group.mask)
        present |= bit(other.lane);
    }
    unseen &= ~(present | bit(leader.lane));
    if (needed && present == needed) resolve(warp, present);
  }
}

void resolve_nothing(void* const*, Lanes) {}

constexpr Collective keeping_step{"memory access in lockstep", resolve_nothing};

Lanes earliest_of(const Warp& warp, Lanes waiting) {
  const Thread* earliest = nullptr;
  Lanes together = 0;
  for (Lanes rest = waiting; rest; rest &= rest - 1) {
    const Thread& thread = warp.threads[first_lane(rest)];
    if (thread.group.is_masked) continue;
    int order = earliest ? compare_progress(thread, *earliest) : -1;
    if (order < 0) earliest = &thread, together = 0;
    if (order <= 0) together |= bit(thread.lane);
  }
  return together;
}

bool is_unplaced(const Thread& thread) {
  const Step* step = thread.step;
  while (step && step->iteration != UnplacedStep::mark) step = step->outer;
  return step;
}

// Without a mask, the lanes furthest behind go first. So they catch up with the others, as a wavefront reconverges.
void resolve_earliest(Warp& warp) {
  Lanes together = earliest_of(warp, warp.at_collective);
  if (!together) return;
  if (const Thread& first = warp.threads[first_lane(together)];
      first.collective != &keeping_step && is_unplaced(first)) {
    // They only seem to be behind, and must not go without lanes that are still on their way.
    Lanes on_the_way = 0;
    for (Lanes rest = warp.at_collective; rest; rest &= rest - 1)
      if (warp.threads[first_lane(rest)].collective == &keeping_step) on_the_way |= bit(first_lane(rest));
    if (on_the_way) together = earliest_of(warp, on_the_way);
  }
  // Lanes that poll may be waiting for these, which hold a lock. Otherwise they will come too.
  const Thread& first = warp.threads[first_lane(together)];
  for (Lanes rest = warp.spinning; rest; rest &= rest - 1)
    if (first.collective != &keeping_step ||
        (idle_spins < patience && compare_paths(warp.threads[first_lane(rest)], first) <= 0))
      return;
  resolve(warp, together);
}

struct Exchange {
  Bits value;
  int source_lane;
  Bits* of_each_lane;
  Bits result;
  Lanes active;
};

template <class Result>
void answer_each(void* const* operands, Lanes active, Result result) {
  for (Lanes rest = active; rest; rest &= rest - 1) {
    Exchange& lane = *static_cast<Exchange*>(operands[first_lane(rest)]);
    lane.result = result(lane);
    lane.active = active;
  }
}

Bits value_of(void* const* operands, int lane) { return static_cast<Exchange*>(operands[lane])->value; }

Lanes lanes_holding(void* const* operands, Lanes active, Bits value) {
  Lanes lanes = 0;
  for (Lanes rest = active; rest; rest &= rest - 1)
    if (value_of(operands, first_lane(rest)) == value) lanes |= bit(first_lane(rest));
  return lanes;
}

void resolve_shuffle(void* const* operands, Lanes active) {
  // From a lane that takes no part, AMD's permute reads zero; CUDA leaves the value undefined.
  Bits absent = architecture.is_amd ? 0 : ~Bits(0);
  answer_each(operands, active, [&](const Exchange& lane) {
    return active & bit(lane.source_lane) ? value_of(operands, lane.source_lane) : absent;
  });
}

void resolve_vote(void* const* operands, Lanes active) {
  Lanes agreed = lanes_holding(operands, active, 1);
  answer_each(operands, active, [&](const Exchange&) { return agreed; });
}

void resolve_match(void* const* operands, Lanes active) {
  answer_each(operands, active, [&](const Exchange& lane) { return lanes_holding(operands, active, lane.value); });
}

void resolve_gather(void* const* operands, Lanes active) {
  answer_each(operands, active, [&](const Exchange& lane) {
    for (Lanes rest = active; rest; rest &= rest - 1)
      lane.of_each_lane[first_lane(rest)] = value_of(operands, first_lane(rest));
    return 0;
  });
}

constexpr Collective shuffling{"shuffle", resolve_shuffle}, voting{"vote", resolve_vote},
    matching{"match", resolve_match}, gathering{"reduction", resolve_gather}, waiting{"warp barrier", resolve_nothing};

}  // namespace

bool resolve_collectives(Warp& warp) {
  resolve_masked(warp);
  if (!warp.ready) resolve_earliest(warp);
  return warp.ready;
}

void meet(const Collective& collective, Group group, void* operands, Site site) {
  Thread& thread = calling_thread(collective.name, site);
  group.mask &= ~Lanes(0) >> (64 - architecture.warp_size);
  if (group.is_masked && !(group.mask & bit(thread.lane)))
    fail(site, "the mask 0x%llx of this %s leaves out lane %d, which calls it (a warp of %s has %d lanes)", group.mask,
         collective.name, thread.lane, architecture.name, architecture.warp_size);
  thread.site = site;
  thread.collective = &collective;
  thread.group = group;
  thread.operands = operands;
  thread.warp->at_collective |= bit(thread.lane);
  suspend(thread);
}

void wait_for_earlier_lanes(unsigned position) {
  if (!running_thread || !on_launching_thread()) return;
  reach(position);
  Thread& thread = *running_thread;
  if (thread.warp->live != bit(thread.lane)) meet(keeping_step, {~Lanes(0), false}, nullptr, nowhere());
}

void warp_barrier(Group group, Site site) { meet(waiting, group, nullptr, site); }

Bits shuffle(Group group, Bits value, int source_lane, Site site) {
  Exchange exchange{value, source_lane & (architecture.warp_size - 1), nullptr, 0, 0};
  meet(shuffling, group, &exchange, site);
  return exchange.result;
}

Vote vote(Group group, bool predicate, Site site) {
  Exchange exchange{predicate, 0, nullptr, 0, 0};
  meet(voting, group, &exchange, site);
  return {exchange.active, exchange.result};
}

Vote match(Group group, Bits value, Site site) {
  Exchange exchange{value, 0, nullptr, 0, 0};
  meet(matching, group, &exchange, site);
  return {exchange.active, exchange.result};
}

Lanes gather(Group group, Bits value, Bits* of_each_lane, Site site) {
  Exchange exchange{value, 0, of_each_lane, 0, 0};
  meet(gathering, group, &exchange, site);
  return exchange.active;
}

}  // namespace warpwatch_emulator
