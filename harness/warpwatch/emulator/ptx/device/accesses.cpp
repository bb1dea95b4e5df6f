// Loads and stores: where their bytes are, and whether the thread may touch them.
#include <algorithm>

#include "conflicts.h"

namespace warpwatch_ptx {

std::vector<u8> is_shared_variable;

namespace {

// A GPU rounds a block's shared memory up, so a read just beyond it is one of bytes that nothing wrote.
constexpr u32 shared_margin = 1024;
// A thread that reads volatile shared memory this often, and writes none, is waiting and not computing.
constexpr u32 loads_of_a_poll = 64;

struct Located {
  Page& page;
  u32 offset;  // In the page.
  char* bytes;
};

bool is_on_stack(u64 address) {
  return address - u64(runtime::running_thread->fiber->guard) < runtime::stack_guard_bytes + runtime::stack_bytes;
}

[[noreturn]] void fail_to_reach(u64 address, u32 bytes, u32 site) {
  if (address % bytes)
    runtime::fail(site_of(site), "misaligned address for an access of %u bytes: %s", bytes, describe(address).c_str());
  runtime::fail(site_of(site), "illegal memory access: a %s at %s", site & writes ? "write" : "read",
                describe(address).c_str());
}

template <bool in_shared>
inline Located locate(u64 address, u32 bytes, u32 site) {
  u32 offset = address % page_bytes, in_window = address;
  if (!in_shared) last_site = site;
  Page* page = in_shared ? block->shared_pages.data() + in_window / page_bytes : &page_of(address);
  bool is_legal = !in_shared      ? offset >= page->first && offset + bytes <= page->end
                  : site & writes ? in_window < shared_end && is_shared_variable[in_window] &&
                                        is_shared_variable[in_window + bytes - 1]
                                  : in_window < shared_end + shared_margin;
  if (!is_legal || address & (bytes - 1)) fail_to_reach(address, bytes, site);
  if (!(bytes >> page->shift)) narrow(*page, bytes);
  if (!in_shared && site & writes && !page->before) begin_writing(*page);
  return {*page, offset, in_shared ? block->shared.data() + in_window : (char*)address};
}

template <bool in_shared, class Visit>
inline void each_cell(const Located& place, u32 bytes, Visit visit) {
  if (!in_shared && !place.page.cells) return;
  Cell* cell = place.page.cells + (place.offset >> place.page.shift);
  for (u32 at = 0, step = 1 << place.page.shift; at < bytes; at += step) visit(*cell++, at);
}

// Returns what the thread reads: `to`, if that got other bytes in place of those that nothing wrote.
template <bool in_shared>
__attribute__((noinline)) char* doubted(const Located& place, u64 address, u32 bytes, u32 site, char* to) {
  const Page& page = place.page;
  if (!in_shared && page.is_benchmarks) {
    bool is_poison = std::all_of(place.bytes, place.bytes + bytes, [](u8 byte) { return byte == runtime::poison; });
    note_read(address, bytes, site, is_poison && !page.cells[place.offset >> page.shift].written_in);
    return place.bytes;
  }
  u32 unwritten = 0;
  for (u32 at = 0, bit = place.offset - page.first; at < bytes; ++at, ++bit)
    if (!is_written<in_shared>(page.cells[(place.offset + at) >> page.shift]))
      unwritten |= u32(in_shared || !(page.written[bit / 8] >> bit % 8 & 1)) << at;
  int filler = unwritten ? doubt(site, address + __builtin_ctz(unwritten)) : -1;
  if (filler < 0) return place.bytes;
  for (u32 at = 0; at < bytes; ++at) to[at] = unwritten >> at & 1 ? filler : place.bytes[at];
  return to;
}

template <bool in_shared>
inline const void* load_from(u64 address, u32 bytes, u32 site) {
  Located place = locate<in_shared>(address, bytes, site);
  u64 own = block->order.stamp_now | thread_number();
  bool is_fresh = false;
  each_cell<in_shared>(place, bytes, [&](Cell& cell, u32 at) {
    if (site & strong && cell.is_flag) acquire_published(!in_shared);
    if (is_strong<in_shared>(site) && !(site & of_block)) note_observing(cell);
    note_read_or_atomic<in_shared>(cell, address + at, own, site);
    is_fresh |= !is_written<in_shared>(cell);
  });
  alignas(32) static char replaced[32];
  return is_fresh && may_be_unwritten<in_shared>(place.page, place.bytes, bytes)
             ? doubted<in_shared>(place, address, bytes, site, replaced)
             : place.bytes;
}

template <bool in_shared>
char* update(u64 address, u32 bytes, u32 site, bool reads) {
  Located place = locate<in_shared>(address, bytes, site);
  u64 own = block->order.stamp_now | thread_number();
  if (reads && place.page.cells && may_be_unwritten<in_shared>(place.page, place.bytes, bytes))
    doubted<in_shared>(place, address, bytes, site, place.bytes);
  each_cell<in_shared>(place, bytes, [&](Cell& cell, u32 at) {
    if (reads && cell.is_flag) acquire_published(!in_shared);
    for (int i = 0; site & swaps && i < 2; ++i)
      if (is_own(cell.others[i], own)) note_start_of_swap(cell.other_sites[i]);
    if (site & is_read_back && !(site & of_block)) note_observing(cell);
    note_read_or_atomic<in_shared>(cell, address + at, own, site);
    cell.written_in = own >> block_shift;
  });
  bool is_flag = publish(site);
  each_cell<in_shared>(place, bytes, [&](Cell& cell, u32) { cell.is_flag = is_flag || (reads && cell.is_flag); });
  return place.bytes;
}

template <bool in_shared>
inline void store_to(u64 stamp, u64 address, u32 bytes, u32 site, const void* value) {
  Located place = locate<in_shared>(address, bytes, site);
  u64 own = block->order.stamp_now | thread_number();
  each_cell<in_shared>(place, bytes, [&](Cell& cell, u32 at) {
    note_plain_write<in_shared>(cell, address + at, own, stamp, site, [&] {
      return !memcmp(place.bytes + at, static_cast<const char*>(value) + at, 1 << place.page.shift);
    });
  });
  put(place.bytes, value, bytes);
}

void before_strong_load(u64 address, u32 site) {
  bool computes = is_shared(address) && site & is_volatile && ++this_thread().volatile_loads < loads_of_a_poll;
  computes ? keep_in_step(site) : runtime::spin(site_of(site));
}

void store_strong(u64 address, u32 bytes, u32 site, const void* value) {
  bool is_in_step = is_shared(address) && site & is_volatile;
  if (is_in_step) this_thread().volatile_loads = 0, keep_in_step(site);
  char* to =
      is_shared(address) ? update<true>(address, bytes, site, false) : update<false>(address, bytes, site, false);
  if (memcmp(to, value, bytes)) runtime::idle_spins = 0;
  put(to, value, bytes);
  if (is_in_step) keep_in_step(site);
}

}  // namespace

void lay_out_shared(u32 dynamic_bytes) {
  shared_end = kernel->dynamic_start + dynamic_bytes;
  is_shared_variable.assign(shared_end + 2 * shared_margin, false);
  for (const SharedVariable& variable : kernel->shared)
    memset(&is_shared_variable[variable.start], true, variable.bytes);
  memset(&is_shared_variable[kernel->dynamic_start], true, dynamic_bytes);
}

const void* load_in_full(u64 address, u32 bytes, u32 site) {
  if (site & strong) before_strong_load(address, site);
  if (is_shared(address)) return load_from<true>(address, bytes, site);
  return is_on_stack(address) ? local(address, bytes, site) : load_from<false>(address, bytes, site);
}

void store_in_full(u64 address, u32 bytes, u32 site, const void* value) {
  site |= writes;
  if (is_on_stack(address)) put(static_cast<char*>(local(address, bytes, site)), value, bytes);
  else if (site & strong) store_strong(address, bytes, site, value);
  else if (is_shared(address)) store_to<true>(block->order.stamp_now | thread_number(), address, bytes, site, value);
  else store_to<false>(block->order.stamp_now | thread_number(), address, bytes, site, value);
}

char* begin_update(u64 address, u32 bytes, u32 site) {
  if (is_on_stack(address)) fault(site, "illegal memory access: an atomic on local memory");
  site |= writes;
  if (is_tracing) trace_access(space_of(address), address, bytes, site);
  return is_shared(address) ? update<true>(address, bytes, site, true) : update<false>(address, bytes, site, true);
}

void store_as(u64 stamp, u64 address, u32 bytes, u32 site, const void* value) {
  if (!is_shared(address)) fail_to_reach(address, bytes, site | writes);
  store_to<true>(stamp, address, bytes, site | writes, value);
}

// The read goes on until now, so a write since its start races with it, and a later one must be ordered after this.
void finish_load(const Unfinished& access) {
  if (!is_shared(access.address)) return;
  u64 own = block->order.stamp_now | thread_number();
  each_cell<true>(locate<true>(access.address, access.bytes, access.site), access.bytes, [&](Cell& cell, u32 at) {
    if ((cell.write & clock_mask) > (access.stamp & clock_mask))
      report_race(access.address + at, cell.write, cell.write_site, access.site);
    note_read_or_atomic<true>(cell, access.address + at, own, access.site);
  });
}

void finish_store(u64 address, u32 bytes) {
  u64 own = block->order.stamp_now | thread_number();
  each_cell<true>(locate<true>(address, bytes, 0), bytes, [&](Cell& cell, u32) {
    if (cell.write == (own | unfinished)) cell.write = own;
  });
}

void* local(u64 address, u32 bytes, u32 site) {
  for (const Frame* frame = this_thread().frames; frame && !(address & (bytes - 1)); frame = frame->outer)
    if (u64 offset = address - u64(frame->start); offset < frame->bytes && offset + bytes <= frame->bytes) {
      if (is_tracing) trace_access(Space::local, offset, bytes, site);
      return (void*)address;
    }
  fail_to_reach(address, bytes, site);
}

Frame::Frame(void* start_, u32 bytes_, bool is_fresh)
    : start(static_cast<char*>(start_)), bytes(bytes_), outer(this_thread().frames) {
  if (is_fresh) memset(start, runtime::poison, bytes);
  this_thread().frames = this;
}

Frame::~Frame() { this_thread().frames = outer; }

Space space_of(u64 address) {
  return is_shared(address) ? Space::shared : is_on_stack(address) ? Space::local : Space::global;
}

}  // namespace warpwatch_ptx
