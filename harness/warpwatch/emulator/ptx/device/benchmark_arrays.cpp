// A benchmark's arrays lie between guard bands, and an access there is reported. A read of poison inside one is only a
// clue to a wrong result, since the host writes these arrays unseen.
#include <sstream>

#include "running.h"

namespace warpwatch_ptx {
namespace {

struct Array {
  u64 first, start, end, last;  // Its bytes, within its guard bands.
  bool is_poisoned;
  std::string name;
};

std::vector<Array> arrays;
std::unordered_set<u64> noted;  // A site once for a clue, and once for an overrun.

const Array* array_around(u64 address) {
  for (const Array& array : arrays)
    if (address >= array.first && address < array.last) return &array;
  return nullptr;
}

bool is_inside(const Array& array, u64 address) { return address >= array.start && address < array.end; }

void note(const Array& array, u64 address, u32 site, u64 stamp, const char* verb) {
  if (is_repeat || !noted.insert(u64(site) << 1 | is_inside(array, address)).second) return;
  std::string access = line_text(site) + verb + describe_benchmark_array(address), who = ", in " + agent_text(stamp);
  if (is_inside(array, address)) report_clue(access + ", which nothing has written" + who);
  else report_unwritten(site, site, access + ", which has " + std::to_string(array.end - array.start) + " bytes" + who);
}

}  // namespace

// worker/emulation.py writes the variable.
void read_benchmark_arrays() {
  const char* setting = getenv("WARPWATCH_EMULATOR_ARRAYS");
  arrays.clear();
  noted.clear();
  if (!setting) return;
  std::istringstream list(setting);
  for (Array one; list >> one.first >> one.start >> one.end >> one.last >> one.is_poisoned >> one.name;)
    arrays.push_back(one);
}

bool is_benchmark_array(u64 address) { return array_around(address); }

std::string describe_benchmark_array(u64 address) {
  const Array* array = array_around(address);
  return array ? "byte " + std::to_string(s64(address - array->start)) + " of " + array->name : "";
}

void note_read(u64 address, u32 bytes, u32 site, bool is_poison) {
  const Array* array = array_around(address);
  if (array && is_inside(*array, address) && address + bytes > array->end) address = array->end;
  if (array && (!is_inside(*array, address) || (is_poison && array->is_poisoned && !line_of(site).is_in_library)))
    note(*array, address, site, block->order.start | thread_number(), " reads ");
}

void note_written_run(const Page& page, u32 first, u32 end) {
  const Array* array = array_around(page.address + first);
  if (!array || (is_inside(*array, page.address + first) && page.address + end <= array->end)) return;
  u64 address = is_inside(*array, page.address + first) ? array->end : page.address + first;
  Access writer = last_writer(page, address);
  note(*array, address, writer.site, writer.stamp, " writes ");
}

}  // namespace warpwatch_ptx
