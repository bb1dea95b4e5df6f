// Runs one block. Each warp goes as far as it can before the next one starts, which is the schedule least kind to a
// missing barrier.
#include "state.h"

namespace warpwatch_emulator {

uint3 thread_index;
Thread* running_thread;
Step* innermost_step;
bool block_is_running;
unsigned long long idle_spins;

namespace {

// A block is taken to wait for ever after this many polls with no thread finishing and no atomic changing memory.
constexpr unsigned long long spin_limit = 20'000'000;
constexpr unsigned spins_per_turn = 16;

Thread threads[max_threads];
Warp warps[max_threads / 32];
int thread_count, warp_count;
Context scheduler;
Fiber* idle_fibers;
BarrierCount arriving, released;
const Thread* first_at_barrier;

// The lanes of the current warp that have yet to take their turn.
Thread* queue[max_lanes];
int queue_next, queue_end;

void become(Thread& thread) {
  running_thread = &thread;
  thread_index = thread.index;
  innermost_step = thread.step;
}

void fiber_main();

// Hands the processor straight to the next lane; the scheduler is needed only when the queue is empty.
void pass_on(Context* from) {
  if (queue_next == queue_end) return switch_context(from, &scheduler);
  Thread& next = *queue[queue_next++];
  if (!next.fiber) {
    next.fiber = idle_fibers ? idle_fibers : create_fiber(fiber_main);
    idle_fibers = next.fiber->next_idle;
  }
  become(next);
  switch_context(from, &next.fiber->context);
}

void fiber_main() {
  for (;;) {
    running_launch->run_thread(running_launch->arguments);
    Thread& finished = *running_thread;
    Fiber* fiber = finished.fiber;
    finished.fiber = nullptr;
    finished.step = nullptr;
    finished.warp->live &= ~bit(finished.lane);
    idle_spins = 0;
    if (queue_next < queue_end && !queue[queue_next]->fiber) {  // A thread that never waits needs no switch at all.
      queue[queue_next]->fiber = fiber;
      become(*queue[queue_next++]);
    } else {
      fiber->next_idle = idle_fibers;
      idle_fibers = fiber;
      pass_on(&fiber->context);
    }
  }
}

void run_warp(Warp& warp) {
  warp.ready |= warp.spinning;
  warp.spinning = 0;
  int lanes[max_lanes];
  while (warp.ready || (warp.at_collective && resolve_collectives(warp))) {
    arrange(lanes, architecture.warp_size);
    queue_next = queue_end = 0;
    for (int i = 0; i < architecture.warp_size; ++i)
      if (warp.ready & bit(lanes[i])) queue[queue_end++] = &warp.threads[lanes[i]];
    warp.ready = 0;
    pass_on(&scheduler);
    running_thread = nullptr;
  }
}

[[noreturn]] void report_deadlock(const Warp& warp) {
  const Thread& waiter = warp.threads[first_lane(warp.at_collective)];
  const Thread* absent = &waiter;
  for (Lanes rest = waiter.group.mask & warp.live; rest && absent == &waiter; rest &= rest - 1) {
    const Thread& other = warp.threads[first_lane(rest)];
    if (warp.at_barrier & bit(other.lane) || other.collective != waiter.collective ||
        other.group.mask != waiter.group.mask || !other.group.is_masked)
      absent = &other;
  }
  fail_in(&waiter, waiter.site, "deadlock: this %s with mask 0x%llx waits for lane %d, which waits at %s:%d in %s",
          waiter.collective->name, waiter.group.mask, absent->lane, absent->site.file, absent->site.line,
          warp.at_barrier & bit(absent->lane) ? "a block barrier" : "another operation or with another mask");
}

}  // namespace

void prepare_threads() {
  int width = architecture.warp_size;
  thread_count = block_size.x * block_size.y * block_size.z;
  warp_count = (thread_count + width - 1) / width;
  for (int i = 0; i < thread_count; ++i) {
    threads[i].index = {i % block_size.x, i / block_size.x % block_size.y, i / (block_size.x * block_size.y)};
    threads[i].lane = i % width;
    threads[i].warp = &warps[i / width];
  }
}

void run_block() {
  int width = architecture.warp_size, turns[max_threads / 32];
  for (int i = 0; i < warp_count; ++i) {
    int lanes = thread_count - i * width < width ? thread_count - i * width : width;
    Lanes all = ~Lanes(0) >> (64 - lanes);
    warps[i] = {&threads[i * width], all, all, 0, 0, 0};
  }
  for (;;) {
    arrange(turns, warp_count);
    Lanes spinning = 0;
    for (int i = 0; i < warp_count; ++i) {
      run_warp(warps[turns[i]]);
      spinning |= warps[turns[i]].spinning;
    }
    if (spinning) continue;
    for (int i = 0; i < warp_count; ++i)
      if (warps[i].at_collective) report_deadlock(warps[i]);
    if (!arriving.arrived) return;
    released = arriving;
    arriving = {};
    for (int i = 0; i < warp_count; ++i) {
      warps[i].ready = warps[i].at_barrier;
      warps[i].at_barrier = 0;
    }
  }
}

Thread& calling_thread(const char* operation, Site site) {
  if (!running_thread) fail_in(nullptr, site, "a %s was called from host code", operation);
  return *running_thread;
}

void suspend(Thread& thread) {
  thread.step = innermost_step;
  pass_on(&thread.fiber->context);
}

int lane_id() { return calling_thread("lane query", nowhere()).lane; }

BarrierCount block_barrier(bool predicate, Site site) {
  Thread& thread = calling_thread("barrier", site);
  thread.site = site;
  if (!arriving.arrived++) first_at_barrier = &thread;
  const Thread& first = *first_at_barrier;
  if (first.site.line != site.line || (first.site.file != site.file && strcmp(first.site.file, site.file)))
    fail(site, "not every live thread reaches this barrier: thread (%u,%u,%u) waits at another, at %s:%d",
         first.index.x, first.index.y, first.index.z, first.site.file, first.site.line);
  arriving.agreed += predicate;
  thread.warp->at_barrier |= bit(thread.lane);
  suspend(thread);
  return released;
}

void spin(Site site) {
  if (!running_thread || !on_launching_thread() || ++idle_spins % spins_per_turn) return;
  if (idle_spins > spin_limit)
    fail(site, "deadlock: this thread polls memory that no thread of its block changes (blocks run one at a time)");
  Thread& thread = *running_thread;
  thread.warp->spinning |= bit(thread.lane);
  suspend(thread);
}

}  // namespace warpwatch_emulator
