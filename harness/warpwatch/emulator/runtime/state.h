// What the parts of the runtime share. One launch runs at a time, one thread at a time, on the caller's thread.
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fiber.h"
#include "warpwatch_emulator/abi.h"

namespace warpwatch_emulator {

// Kernels see these as constants, which they are to each thread.
extern uint3 thread_index __asm__("threadIdx"), block_index __asm__("blockIdx");
extern dim3 block_size __asm__("blockDim"), grid_size __asm__("gridDim");
extern const Architecture architecture __attribute__((weak));

constexpr int max_threads = 1024, max_lanes = 64;
constexpr unsigned char poison = 0xFF;  // A NaN in every float type, and -1 as an integer.
enum Error { success = 0, invalid_value = 1, out_of_memory = 2, invalid_configuration = 9, launch_failure = 719 };

// An operation that lanes do together. `resolve` runs once, when they have all arrived.
struct Collective {
  const char* name;
  void (*resolve)(void* const* operands_of_each_lane, Lanes active);
};

struct Thread {
  Fiber* fiber;
  uint3 index;
  int number, lane;  // In its block, and in its warp.
  struct Warp* warp;
  Site site;  // Where it waits.
  const Collective* collective;
  Group group;
  void* operands;
  Step* step;
};

// Each live lane is in exactly one of the other sets, or is running.
struct Warp {
  Thread* threads;
  Lanes live, ready, at_collective, at_barrier, spinning;
};

struct Block {
  Thread threads[max_threads];
  Warp warps[max_threads / 32];
  uint3 index;
  BarrierCount arriving, released;
  const Thread* first_at_barrier;
  void* state;  // The launch's own. It stays with the block, which later launches use again.
  Block* next;
};

// order.cpp
void read_order();
void begin_blocks(uint64_t count);
uint64_t nth_block(uint64_t n);
void arrange(int* indices, int count);

// Kernels compiled from source and kernels translated from PTX differ in what these methods do.
struct Launch {
  const char *signature, *name = nullptr;  // With no name, reports take it from the signature.
  void (*run_thread)(const void*);
  const void* arguments;
  dim3 grid, block;
  size_t dynamic_shared_bytes;
  unsigned most_blocks_at_once = 1;  // A further block starts only while those before it wait.

  virtual bool starts_another_block(uint64_t) { return true; }
  virtual uint64_t block_number(uint64_t started) { return nth_block(started); }
  virtual void begin_block() {}
  virtual void resume_block() {}
  virtual void pass_barrier() {}
  virtual void end_block() {}
  // Where the running thread last touched memory, if the launch keeps track.
  virtual Site last_access() { return Site(nullptr, 0); }
  // May add to the report of a fault, which ends the process.
  virtual void explain_fault(FILE*) {}
};

extern Launch* running_launch;
extern Block* running_block;
extern Thread* running_thread;

inline int first_lane(Lanes lanes) { return __builtin_ctzll(lanes); }
inline Lanes bit(int lane) { return Lanes(1) << lane; }

// block.cpp
void prepare_threads(Block& block);
void start_threads(Block& block);
bool run_threads(Block& block, bool may_give_way);  // False if it gave way, since it waits for another block.
BarrierCount wait_at_barrier(Thread& thread, bool predicate, Site site);
void require_same_barrier(const Thread& other, Site site);
void take_turns(Thread& thread, Site site, const char* awaited);
Thread& calling_thread(const char* operation, Site site);
void suspend(Thread& thread);

// collectives.cpp
void meet(const Collective& collective, Group group, void* operands, Site site);
bool resolve_collectives(Warp& warp);

// memory.cpp: `bytes` of poison, then a poisoned margin, between pages that fault.
struct Region {
  char *mapping, *data, *end;
  size_t mapped_bytes, bytes;
  bool map(size_t bytes, size_t alignment, size_t margin);
  bool surrounds(const void* address) const { return address >= mapping && address < mapping + mapped_bytes; }
  const char* first_stray_write(size_t reach) const;
};
struct Allocation {
  Region region;
  Memory kind;
  unsigned char* written;  // A bit for each byte, from calloc, for a launch that keeps track. Otherwise null.
  Allocation* next;
};
Allocation* allocation_at(const void* address);  // Its guard pages count.
void check_allocations();
bool describe_allocation(const void* address, char* text, size_t capacity);

// shared.cpp
void size_dynamic_shared(size_t bytes);
void poison_shared();
void check_shared();
void* put_shared_aside();
void take_shared_back(void* kept);
size_t static_shared_in_block();
void check_dynamic_shared(size_t reach);
bool describe_shared(const void* address, char* text, size_t capacity);

// trace.cpp
void note_memory(const void* address, ptrdiff_t change);
void note_kernel(const char* name, size_t shared_bytes);

// faults.cpp: while one lives, a crash is reported as the kernel's.
struct FaultWatch {
  FaultWatch();
  ~FaultWatch();
};
[[noreturn]] void fail_in(const Thread* thread, Site site, const char* format, ...)
    __attribute__((format(printf, 3, 4)));
inline Site nowhere() { return Site(nullptr, 0); }

// launch.cpp
struct DeviceLocked {
  DeviceLocked();
  ~DeviceLocked();
};
Error refusal_of_shape(dim3 grid, dim3 block);
// While one lives, its launch is the running one. The device must be locked.
struct Running {
  FaultWatch watch;
  explicit Running(Launch& launch);
  ~Running();
};
void run_blocks();

}  // namespace warpwatch_emulator
