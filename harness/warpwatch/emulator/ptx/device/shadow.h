// What the device remembers of the accesses to each part of memory, during one launch.
#pragma once
#include <bitset>
#include <map>

#include "kernel.h"

namespace warpwatch_ptx {

constexpr u32 page_bytes = 4096, widest_cell_shift = 4;

// The last plain write, and the first and the last of the reads and atomics since.
struct Cell {
  u64 write, others[2];
  u32 write_site, other_sites[2];
  u32 written_in : 29;    // The serial number of the block, or 0.
  bool is_flag : 1;       // It was set after a fence, so reading it acquires.
  bool is_redundant : 1;  // Unordered threads all wrote the same value, so any of them may read it.
  bool is_only_read : 1;  // `others` has the plain reads of two threads, and any thread may read it.
};

// A page's cells are as wide as the narrowest access to it so far.
struct Page {
  Cell* cells;  // Null before the first access, and if there is no room.
  u32 shift;
  // The rest is for global memory.
  u32 first, end;  // The bytes that may be touched.
  u64 address;
  u8* written;  // The allocation's bit for byte `first` and on, or null if all of it counts as written.
  char* before;  // Its contents before the launch, once it is written to.
  bool is_benchmarks = false;  // It is part of a benchmark's array.
};

void narrow(Page& page, u32 bytes);
void clear(Page& page);

extern Page* recent_pages[1024];
Page& find_page(u64 address);
inline Page& page_of(u64 address) {
  Page* page = recent_pages[address / page_bytes % 1024];
  return page && address - page->address < page_bytes ? *page : find_page(address);
}
void begin_writing(Page& page);
struct Access {
  u64 stamp;  // 0 if there is none.
  u32 site;
};
Access last_writer(const Page& page, u64 address);

// What a launch wrote to global memory, by page.
struct WrittenPage {
  std::bitset<page_bytes> is_written;
  char bytes[page_bytes];
  bool operator==(const WrittenPage& other) const;
};
using Writes = std::map<u64, WrittenPage>;
Writes global_writes();
void undo_global_writes();
void redo(const Writes& writes);
void mark_global_writes();
void note_stray_writes();
void forget_pages();

}  // namespace warpwatch_ptx
