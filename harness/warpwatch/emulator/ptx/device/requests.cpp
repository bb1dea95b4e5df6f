// What one request of a warp costs: its sectors and lines, and its passes through the banks.
#include <algorithm>

#include "running.h"

namespace warpwatch_ptx {

std::vector<Range> ranges;

namespace {

constexpr u32 banks = 32, word_bytes = 4;

struct Passes {
  u32 least, needed;
};

bool is_active(const Request& request, u32 lane) { return request.lanes >> lane & 1; }

bool lanes_pair_up(const Request& request, u32 width, u32 apart) {
  for (u32 lane = 0; lane < 32; ++lane)
    if (is_active(request, lane) && is_active(request, lane ^ apart) &&
        request.addresses[lane] / width != request.addresses[lane ^ apart] / width)
      return false;
  return true;
}

// The banks serve 128 bytes at a time, so a wide request goes half or a quarter of a warp at a time. A load whose
// neighbouring lanes read the same needs half as many such parts.
Passes passes_through_banks(const Request& request, u32 width) {
  u32 groups = banks * word_bytes / width, part = groups;
  if (part < 32 && !(request.site & writes) && (lanes_pair_up(request, width, 1) || lanes_pair_up(request, width, 2)))
    part *= 2;
  Passes passes{};
  for (u32 first = 0; first < 32; first += part) {
    u64 wanted[banks][32];
    u8 depth[banks] = {}, most = 0;
    for (u32 lane = first; lane < first + part; ++lane) {
      if (!is_active(request, lane)) continue;
      u64 unit = request.addresses[lane] >> __builtin_ctz(width), group = unit & (groups - 1), *known = wanted[group];
      if (std::find(known, known + depth[group], unit) == known + depth[group]) known[depth[group]++] = unit;
      most = std::max(most, depth[group]);
    }
    passes.least += most > 0;
    passes.needed += most;
  }
  return passes;
}

// Returns how many there are.
u32 sorted_addresses(const Request& request, u64* sorted) {
  u32 count = 0;
  for (u32 rest = request.lanes; rest; rest &= rest - 1) sorted[count++] = request.addresses[__builtin_ctz(rest)];
  if (!std::is_sorted(sorted, sorted + count)) std::sort(sorted, sorted + count);
  return count;
}

u32 most_alike(const u64* sorted, u32 count) {
  u32 most = 1;
  for (u32 i = 1, alike = 1; i < count; ++i) most = std::max(most, alike = sorted[i] == sorted[i - 1] ? alike + 1 : 1);
  return most;
}

// A loop makes the same request again and again, only further on.
struct Pattern {
  u32 site, lanes, bytes, alignment, offsets[32];
};

void count_shared(const Request& request, SiteCounts& counts) {
  static struct {
    Pattern pattern;
    Passes passes[SiteCounts::widths];
  } recent[256];
  u32 first = request.addresses[__builtin_ctz(request.lanes)];
  Pattern pattern{request.site, request.lanes, request.bytes, first % 16, {}};
  for (u32 lane = 0; lane < 32; ++lane)
    pattern.offsets[lane] = is_active(request, lane) ? u32(request.addresses[lane]) - first : 0;
  auto& known = recent[request.site % 256];
  bool is_known = !memcmp(&known.pattern, &pattern, sizeof pattern);
  known.pattern = pattern;
  ++counts.shared_requests;
  for (u32 i = 0, width = word_bytes; i < SiteCounts::widths; ++i, width *= 2) {
    if (!is_known) known.passes[i] = width >= request.bytes ? passes_through_banks(request, width) : Passes{};
    counts.wavefronts[i] += known.passes[i].needed;
    counts.conflicts[i] += known.passes[i].needed - known.passes[i].least;
  }
  u64 sorted[32];
  if (request.site & strong) counts.shared_turns += most_alike(sorted, sorted_addresses(request, sorted));
}

}  // namespace

void count_request(const Request& request, CountedBlock& counted, std::vector<LineRequest>& lines) {
  SiteCounts& counts = counted.counts.sites[request.site & site_number];
  if (request.space == Space::shared) return count_shared(request, counts);
  u64 sorted[32];
  u32 count = sorted_addresses(request, sorted);
  bool is_local = request.space == Space::local;
  u32 bytes = is_local ? word_bytes : request.bytes;
  ++counts.requests;
  counts.lanes += count;
  counts.bytes += count * request.bytes;
  counts.cycles += passes_through_banks(request, std::clamp(bytes, word_bytes, 4 * word_bytes)).needed;
  for (u32 first = 0, end; first < count; first = end) {
    u64 sector = sorted[first] / sector_bytes, line = sorted[first] / line_bytes, different = 1;
    for (end = first + 1; end < count && sorted[end] / sector_bytes == sector; ++end)
      different += sorted[end] != sorted[end - 1];
    bool is_new_line = !first || sorted[first - 1] / line_bytes != line;
    u32 turns = most_alike(sorted + first, end - first);
    ++counts.sectors;
    counts.lines += is_new_line;
    counts.addresses += different;
    counts.turns += turns;
    if (is_local) continue;
    if (request.site & strong) counted.turns[line] += turns;
    if (is_new_line) lines.push_back({line, request.site, 0, false});
    lines.back().sectors |= 1 << sector % (line_bytes / sector_bytes);
  }
  if (is_local) return;
  lines.back().is_last = true;
  Range& range = ranges[request.site & site_number];
  range = {std::min(range.first, sorted[0]), std::max(range.end, sorted[count - 1] + bytes)};
}

}  // namespace warpwatch_ptx
