// A benchmark's arrays lie between guard bands, and the harness judges what becomes of them. The device only adds the
// line of a stray access, as a clue: the host writes these arrays unseen, so poison there proves nothing.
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
std::unordered_set<u32> noted;

const Array* array_around(u64 address) {
  for (const Array& array : arrays)
    if (address >= array.first && address < array.last) return &array;
  return nullptr;
}

bool is_inside(const Array& array, u64 address) { return address >= array.start && address < array.end; }

void note(const Array& array, u64 address, u32 site, u64 stamp, const char* verb) {
  if (is_repeat || !noted.insert(site).second) return;
  std::string byte = "byte " + std::to_string(s64(address - array.start)) + " of " + array.name;
  std::string fact = is_inside(array, address) ? "nothing has written" : "has " + std::to_string(array.end - array.start) + " bytes";
  report_clue(line_text(site) + verb + byte + ", which " + fact + ", in " + agent_text(stamp));
}

}  // namespace

// worker/emulation.py writes the variable.
void read_benchmark_arrays() {
  const char* setting = getenv("WARPWATCH_EMULATOR_ARRAYS");
  arrays.clear();
  noted.clear();
  if (!setting) return;
  std::istringstream list(setting);
  for (Array one; list >> one.first >> one.start >> one.end >> one.last >> one.is_poisoned >> one.name;) arrays.push_back(one);
}

bool is_benchmark_array(u64 address) { return array_around(address); }

std::string describe_benchmark_array(u64 address) {
  const Array* array = array_around(address);
  return array ? "byte " + std::to_string(s64(address - array->start)) + " of " + array->name : "";
}

void note_read_of_poison(u64 address, u32 site) {
  const Array* array = array_around(address);
  if (array && (!is_inside(*array, address) || (array->is_poisoned && !line_of(site).is_in_library)))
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
