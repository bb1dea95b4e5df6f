// Runs one block. Each warp goes as far as it can before the next one starts, which is the schedule least kind to a
// missing barrier.
#include "state.h"

namespace warpwatch_emulator {

uint3 thread_index;
Thread* running_thread;
Step* innermost_step;
Block* running_block;
unsigned long long idle_spins;

namespace {

// A block is taken to wait for ever after this many polls with no thread finishing and no atomic changing memory.
constexpr unsigned long long spin_limit = 20'000'000;
constexpr unsigned spins_per_turn = 16, idle_rounds_before_giving_way = 8;

Context scheduler;
Fiber* idle_fibers;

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

int thread_count() { return block_size.x * block_size.y * block_size.z; }
int warp_count() { return (thread_count() + architecture.warp_size - 1) / architecture.warp_size; }

}  // namespace

void prepare_threads(Block& block) {
  for (int i = 0, count = thread_count(), width = architecture.warp_size; i < count; ++i) {
    Thread& thread = block.threads[i];
    thread.index = {i % block_size.x, i / block_size.x % block_size.y, i / (block_size.x * block_size.y)};
    thread.number = i;
    thread.lane = i % width;
    thread.warp = &block.warps[i / width];
  }
}

void start_threads(Block& block) {
  for (int i = 0, count = warp_count(), width = architecture.warp_size; i < count; ++i) {
    int lanes = thread_count() - i * width < width ? thread_count() - i * width : width;
    Lanes all = ~Lanes(0) >> (64 - lanes);
    block.warps[i] = {&block.threads[i * width], all, all, 0, 0, 0};
  }
}

bool run_threads(Block& block, bool may_give_way) {
  int count = warp_count(), turns[max_threads / 32];
  Warp* warps = block.warps;
  for (unsigned idle_rounds = 0;;) {
    arrange(turns, count);
    Lanes spinning = 0;
    unsigned long long earlier_spins = idle_spins;
    for (int i = 0; i < count; ++i) {
      run_warp(warps[turns[i]]);
      spinning |= warps[turns[i]].spinning;
    }
    idle_rounds = idle_spins > earlier_spins ? idle_rounds + 1 : 0;
    if (spinning && may_give_way && idle_rounds >= idle_rounds_before_giving_way) return false;
    if (spinning) continue;
    for (int i = 0; i < count; ++i)
      if (warps[i].at_collective) report_deadlock(warps[i]);
    if (!block.arriving.arrived) return true;
    block.released = block.arriving;
    block.arriving = {};
    running_launch->pass_barrier();
    for (int i = 0; i < count; ++i) {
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

BarrierCount wait_at_barrier(Thread& thread, bool predicate, Site site) {
  Block& block = *running_block;
  thread.site = site;
  if (!block.arriving.arrived++) block.first_at_barrier = &thread;
  block.arriving.agreed += predicate;
  thread.warp->at_barrier |= bit(thread.lane);
  suspend(thread);
  return block.released;
}

void require_same_barrier(const Thread& other, Site site) {
  if (other.site.line != site.line || (other.site.file != site.file && strcmp(other.site.file, site.file)))
    fail(site, "not every live thread reaches this barrier: thread (%u,%u,%u) waits at another, at %s:%d",
         other.index.x, other.index.y, other.index.z, other.site.file, other.site.line);
}

BarrierCount block_barrier(bool predicate, Site site) {
  Thread& thread = calling_thread("barrier", site);
  if (running_block->arriving.arrived) require_same_barrier(*running_block->first_at_barrier, site);
  return wait_at_barrier(thread, predicate, site);
}

void take_turns(Thread& thread, Site site, const char* awaited) {
  if (++idle_spins > spin_limit) fail(site, "deadlock: this thread %s", awaited);
  thread.warp->spinning |= bit(thread.lane);
  suspend(thread);
}

void spin(Site site) {
  if (!running_thread || !on_launching_thread() || ++idle_spins % spins_per_turn) return;
  take_turns(*running_thread, site,
             running_launch->most_blocks_at_once > 1
                 ? "polls memory that no running thread changes"
                 : "polls memory that no thread of its block changes (blocks run one at a time)");
}

}  // namespace warpwatch_emulator
