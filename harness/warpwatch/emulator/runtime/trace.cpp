// Tells the harness what the host asks of the device, a line for each event. worker/tracing/events.py reads them.
// Each library has a runtime of its own, so they meet in a file that the environment names, as PROCESS:DESCRIPTOR.
#include <pthread.h>
#include <unistd.h>

#include "state.h"

namespace warpwatch_emulator {
namespace {

enum Direction { host_to_host, host_to_device, device_to_host, device_to_device, by_addresses };

// Negative if nothing is traced. A child process inherits the variable, but is no part of the launch.
int trace_file() {
  const char* setting = getenv("WARPWATCH_EMULATOR_TRACE");
  int process, file;
  return setting && sscanf(setting, "%d:%d", &process, &file) == 2 && process == getpid() ? file : -1;
}

template <class... Values>
void note(const char* format, Values... values) {
  if (int file = trace_file(); file >= 0) dprintf(file, format, values...);
}

// Other memory that the emulator did not allocate may be the harness's arrays, so it counts as the device's.
bool is_on_host(const void* address) { return memory_kind(address) == Memory::host || is_on_stack(address); }

}  // namespace

bool is_on_stack(const void* address) {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes)) return false;
  void* start;
  size_t bytes;
  pthread_attr_getstack(&attributes, &start, &bytes);
  pthread_attr_destroy(&attributes);
  return address >= start && address < static_cast<char*>(start) + bytes;
}

void note_memory(const void* address, ptrdiff_t change) { note("memory %p %td\n", address, change); }

void note_kernel(const char* name, size_t shared_bytes) {
  note("kernel %u %u %u %u %u %u %zu %s\n", grid_size.x, grid_size.y, grid_size.z, block_size.x, block_size.y,
       block_size.z, shared_bytes, name);
}

void note_wait() { note("%s\n", "wait"); }

void note_fill() { note("%s\n", "fill"); }

// The waits are those of "API synchronization behavior", in NVIDIA's manual of the runtime.
void note_copy(const void* to, const void* from, int direction, bool is_async) {
  if (trace_file() < 0) return;
  if (direction == by_addresses) direction = 2 * !is_on_host(from) + !is_on_host(to);
  note("%s\n", "copy");
  bool is_to_pageable = direction == device_to_host && memory_kind(to) == Memory::none;
  if (is_async ? is_to_pageable || direction == host_to_host : direction != device_to_device) note_wait();
}

}  // namespace warpwatch_emulator
