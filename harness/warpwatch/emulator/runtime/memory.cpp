// Device memory: host memory that starts as poison and ends at a page that faults.
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "state.h"

namespace warpwatch_emulator {
namespace {

constexpr size_t guard_bytes = 256 << 10, allocation_alignment = 256;

Allocation* allocations;
struct Pinned {
  const char *start, *end;
  Pinned* next;
}* pinned_ranges;
pthread_mutex_t allocations_lock = PTHREAD_MUTEX_INITIALIZER;

struct AllocationsLocked {
  AllocationsLocked() { pthread_mutex_lock(&allocations_lock); }
  ~AllocationsLocked() { pthread_mutex_unlock(&allocations_lock); }
};

size_t round_up(size_t value, size_t multiple) { return (value + multiple - 1) / multiple * multiple; }

const char* first_written(const char* from, const char* to) {
  if (from == to || (*from == char(poison) && !memcmp(from, from + 1, to - from - 1))) return nullptr;
  while (*from == char(poison)) ++from;
  return from;
}

Allocation* allocation_around(const void* address) {
  for (Allocation* allocation = allocations; allocation; allocation = allocation->next)
    if (allocation->region.surrounds(address)) return allocation;
  return nullptr;
}

}  // namespace

bool Region::map(size_t size, size_t alignment, size_t margin) {
  size_t padded = round_up(size + margin, alignment), usable = round_up(padded + margin, sysconf(_SC_PAGESIZE));
  bytes = size;
  mapped_bytes = usable + 2 * guard_bytes;
  mapping = static_cast<char*>(mmap(nullptr, mapped_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (mapping == MAP_FAILED) return false;
  if (mprotect(mapping + guard_bytes, usable, PROT_READ | PROT_WRITE)) {
    munmap(mapping, mapped_bytes);
    return false;
  }
  memset(mapping + guard_bytes, poison, usable);
  end = mapping + guard_bytes + usable;
  data = end - padded;
  return true;
}

// Alignment leaves a gap between the data and the guard pages, where only the changed poison betrays a write.
const char* Region::first_stray_write(size_t reach) const {
  const char* after = first_written(data + bytes, size_t(end - data) - bytes > reach ? data + bytes + reach : end);
  const char* start = mapping + guard_bytes;
  return after ? after : first_written(size_t(data - start) > reach ? data - reach : start, data);
}

int allocate(void** pointer, size_t bytes, Memory kind) {
  if (!pointer) return invalid_value;
  *pointer = nullptr;
  if (!bytes) return success;
  Region region;
  // Poisoning touches every page, so a request that the host cannot back must fail here.
  size_t host_bytes = size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  if (bytes > device_memory_bytes || bytes > host_bytes || !region.map(bytes, allocation_alignment, 0))
    return out_of_memory;
  AllocationsLocked locked;
  allocations = new Allocation{region, kind, nullptr, allocations};
  *pointer = region.data;
  if (kind != Memory::host) note_memory(region.data, bytes);
  return success;
}

int release(void* pointer, bool may_wait) {
  if (!pointer) return success;
  AllocationsLocked locked;
  for (Allocation** link = &allocations; *link; link = &(*link)->next) {
    Allocation* allocation = *link;
    if (allocation->region.data != pointer) continue;
    *link = allocation->next;
    if (allocation->kind != Memory::host) note_memory(pointer, -ptrdiff_t(allocation->region.bytes));
    if (may_wait && allocation->kind != Memory::stream_ordered) note_wait();
    munmap(allocation->region.mapping, allocation->region.mapped_bytes);
    free(allocation->written);
    delete allocation;
    return success;
  }
  return invalid_value;
}

void pin(const void* start, size_t bytes) {
  AllocationsLocked locked;
  pinned_ranges = new Pinned{static_cast<const char*>(start), static_cast<const char*>(start) + bytes, pinned_ranges};
}

void unpin(const void* start) {
  AllocationsLocked locked;
  Pinned** link = &pinned_ranges;
  while (*link && (*link)->start != start) link = &(*link)->next;
  if (Pinned* range = *link) {
    *link = range->next;
    delete range;
  }
}

bool overruns_allocation(const void* pointer, size_t bytes) {
  AllocationsLocked locked;
  const Allocation* allocation = allocation_around(pointer);
  if (!allocation) return false;
  size_t offset = static_cast<const char*>(pointer) - allocation->region.data;
  return offset > allocation->region.bytes || bytes > allocation->region.bytes - offset;
}

Memory memory_kind(const void* pointer) {
  AllocationsLocked locked;
  for (const Pinned* range = pinned_ranges; range; range = range->next)
    if (pointer >= range->start && pointer < range->end) return Memory::host;
  const Allocation* allocation = allocation_around(pointer);
  return allocation ? allocation->kind : Memory::none;
}

Allocation* allocation_at(const void* address) {
  AllocationsLocked locked;
  return allocation_around(address);
}

void check_allocations() {
  AllocationsLocked locked;
  for (const Allocation* allocation = allocations; allocation; allocation = allocation->next)
    if (const char* stray = allocation->region.first_stray_write(allocation_alignment))
      fail_in(nullptr, nowhere(), "illegal memory access: a write at byte %td of an allocation of %zu bytes",
              stray - allocation->region.data, allocation->region.bytes);
}

bool describe_allocation(const void* address, char* text, size_t capacity) {
  const Allocation* allocation = allocation_around(address);
  return allocation && snprintf(text, capacity, "byte %td of an allocation of %zu bytes",
                                static_cast<const char*>(address) - allocation->region.data, allocation->region.bytes);
}

}  // namespace warpwatch_emulator
