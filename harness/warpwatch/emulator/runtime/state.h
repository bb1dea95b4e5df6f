// What the parts of the runtime share. One launch runs at a time, one block at a time, on the caller's thread.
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
  int lane;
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

struct Launch {
  const char* signature;
  void (*run_thread)(const void*);
  const void* arguments;
  size_t dynamic_shared_bytes;
};

extern const Launch* running_launch;
extern Thread* running_thread;
extern bool block_is_running;
bool on_launching_thread();

inline int first_lane(Lanes lanes) { return __builtin_ctzll(lanes); }
inline Lanes bit(int lane) { return Lanes(1) << lane; }

// order.cpp
void read_order();
void begin_blocks(uint64_t count);
uint64_t nth_block(uint64_t n);
void arrange(int* indices, int count);

// block.cpp
void prepare_threads();
void run_block();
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
void check_allocations();
bool describe_allocation(const void* address, char* text, size_t capacity);

// shared.cpp
void size_dynamic_shared(size_t bytes);
void poison_shared();
void check_shared();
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

}  // namespace warpwatch_emulator
