#include <dlfcn.h>

#include <mutex>
#include <unordered_map>

#include "running.h"

namespace warpwatch_ptx {

Page* recent_pages[1024];

namespace {

constexpr size_t most_cell_bytes = size_t(1) << 30;

std::unordered_map<u64, Page> pages;
std::vector<Cell*> unused_cells[widest_cell_shift + 1];
size_t cell_bytes;
bool has_run_out;

size_t bytes_of_cells(u32 shift) { return (page_bytes >> shift) * sizeof(Cell); }

Cell* take_cells(u32 shift) {
  std::vector<Cell*>& unused = unused_cells[shift];
  if (unused.empty()) {
    cell_bytes += bytes_of_cells(shift);
    return new Cell[page_bytes >> shift];
  }
  Cell* cells = unused.back();
  unused.pop_back();
  return cells;
}

bool has_room(u32 shift) {
  if (cell_bytes < most_cell_bytes || !unused_cells[shift].empty()) return true;
  for (u32 other = 0; other <= widest_cell_shift; ++other)
    for (; !unused_cells[other].empty(); unused_cells[other].pop_back()) {
      delete[] unused_cells[other].back();
      cell_bytes -= bytes_of_cells(other);
    }
  return cell_bytes < most_cell_bytes;
}

// Only device memory is written by nothing but the stand-in's own calls.
u8* written_bits(runtime::Allocation& allocation) {
  static std::mutex creating;
  if (allocation.kind != runtime::Memory::device && allocation.kind != runtime::Memory::stream_ordered) return nullptr;
  std::lock_guard lock(creating);
  if (!allocation.written) allocation.written = static_cast<u8*>(calloc(allocation.region.bytes / 8 + 1, 1));
  return allocation.written;
}

void set_bits(u8* bits, size_t first, size_t end) {
  for (; first < end && first % 8; ++first) bits[first / 8] |= 1 << first % 8;
  for (; first < end && end % 8; --end) bits[(end - 1) / 8] |= 1 << (end - 1) % 8;
  memset(bits + first / 8, 0xFF, (end - first) / 8);
}

// Calls `visit` with the start and the end of each run of bytes that the launch wrote.
template <class Visit>
void each_written_run(const Page& page, Visit visit) {
  if (!page.before) return;
  for (u32 cell = 0, count = page_bytes >> page.shift; cell < count; ++cell) {
    u32 first = cell;
    while (cell < count && page.cells[cell].written_in) ++cell;
    if (cell > first) visit(first << page.shift, cell << page.shift);
  }
}

// A Python process hands kernels its own arrays, so there any memory may stand for the device's.
bool may_use_host_memory(u64 address) {
  static const bool is_python = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
  return is_python || is_launch_memory(address) || runtime::memory_kind((void*)address) != runtime::Memory::none;
}

}  // namespace

void narrow(Page& page, u32 bytes) {
  u32 shift = std::min<u32>(__builtin_ctz(bytes), widest_cell_shift);
  if (!page.cells && page.address && (is_counting || !has_room(shift))) {
    if (!has_run_out && !is_counting) report_lack_of_room();
    has_run_out = true;
    can_repeat = false;
    page.shift = 0;
    return;
  }
  Cell* cells = take_cells(shift);
  if (!page.cells) memset(static_cast<void*>(cells), 0, bytes_of_cells(shift));
  for (u32 i = 0; page.cells && i < page_bytes >> shift; ++i) cells[i] = page.cells[i >> (page.shift - shift)];
  clear(page);
  page.cells = cells;
  page.shift = shift;
}

void clear(Page& page) {
  if (page.cells) unused_cells[page.shift].push_back(page.cells);
  page.cells = nullptr;
  page.shift = 31;
}

Page& find_page(u64 address) {
  u64 start = address / page_bytes * page_bytes;
  auto [place, is_new] = pages.try_emplace(start, Page{nullptr, 31, 0, 0, start, nullptr, nullptr});
  Page& page = place->second;
  if (runtime::Allocation* allocation = is_new ? runtime::allocation_at((void*)address) : nullptr) {
    u64 first = std::max(u64(allocation->region.data), start);
    u64 end = std::min(u64(allocation->region.data) + allocation->region.bytes, start + page_bytes);
    if (first < end) page.first = first - start, page.end = end - start;
    if (u8* bits = written_bits(*allocation)) page.written = bits + (first - u64(allocation->region.data)) / 8;
  } else if (is_new && start && may_use_host_memory(address)) {
    page.end = page_bytes;
    page.is_benchmarks = is_benchmark_array(address);
  }
  return *(recent_pages[start / page_bytes % 1024] = &page);
}

void begin_writing(Page& page) {
  if (page.cells) {
    page.before = static_cast<char*>(memcpy(new char[page_bytes], (void*)page.address, page_bytes));
  } else if (page.written) {
    set_bits(page.written, 0, page.end - page.first);
    page.written = nullptr;
  }
}

Access last_writer(const Page& page, u64 address) {
  if (!page.cells) return {};
  const Cell& cell = page.cells[address % page_bytes >> page.shift];
  for (int i = 1; i >= 0; --i)
    if (cell.other_sites[i] & writes) return {cell.others[i], cell.other_sites[i]};
  return {cell.write, cell.write_site};
}

bool WrittenPage::operator==(const WrittenPage& other) const {
  return is_written == other.is_written && !memcmp(bytes, other.bytes, page_bytes);
}

Writes global_writes() {
  Writes all;
  for (const auto& entry : pages)
    each_written_run(entry.second, [&](u32 first, u32 end) {
      WrittenPage& written = all[entry.first];
      memcpy(written.bytes + first, (char*)entry.first + first, end - first);
      for (u32 byte = first; byte < end; ++byte) written.is_written[byte] = true;
    });
  return all;
}

// The rest of a page may be the host's, and have changed meanwhile.
void undo_global_writes() {
  for (const auto& entry : pages)
    each_written_run(entry.second, [&](u32 first, u32 end) {
      memcpy((char*)entry.first + first, entry.second.before + first, end - first);
    });
}

void redo(const Writes& all) {
  for (const auto& [address, written] : all)
    for (u32 first = 0, end; first < page_bytes; first = end + 1) {
      for (end = first; end < page_bytes && written.is_written[end];) ++end;
      memcpy((char*)address + first, written.bytes + first, end - first);
      if (end > first) mark_written((char*)address + first, end - first);
    }
}

void mark_global_writes() {
  for (const auto& entry : pages) {
    const Page& page = entry.second;
    if (page.written)
      each_written_run(page, [&](u32 first, u32 end) { set_bits(page.written, first - page.first, end - page.first); });
  }
}

void note_stray_writes() {
  for (const auto& entry : pages)
    if (entry.second.is_benchmarks)
      each_written_run(entry.second, [&](u32 first, u32 end) { note_written_run(entry.second, first, end); });
}

void forget_pages() {
  for (auto& [address, page] : pages) {
    recent_pages[address / page_bytes % 1024] = nullptr;
    clear(page);
    delete[] page.before;
  }
  pages = {};
  has_run_out = false;
}

void mark_written(const void* start, size_t bytes) {
  runtime::Allocation* allocation = runtime::allocation_at(start);
  if (u8* bits = allocation ? written_bits(*allocation) : nullptr) {
    size_t first = static_cast<const char*>(start) - allocation->region.data, size = allocation->region.bytes;
    if (first < size) set_bits(bits, first, std::min(first + bytes, size));
  }
}

}  // namespace warpwatch_ptx
