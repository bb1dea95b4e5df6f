// How many other lines a block touches between two uses of one. That says whether a cache of any size still holds it.
#include "running.h"

namespace warpwatch_ptx {

void Reuse::use(const LineRequest& request, SiteCounts& counts) {
  auto up_to = [&](u32 time) {
    u32 sum = 0;
    for (; time; time &= time - 1) sum += latest[time];
    return sum;
  };
  Line& line = lines[request.line];
  u32 now = latest.size(), since = line.time ? lines.size() - up_to(line.time) : 0;
  for (u32 time = line.time; time && time < now; time += time & -time) --latest[time];
  u32 covered = 1;
  for (u32 time = now - 1; time > (now & (now - 1)); time &= time - 1) covered += latest[time];
  latest.push_back(covered);
  u8 known = request.sectors & (request.site & writes ? line.written : line.held);
  counts.first_sectors += __builtin_popcount(request.sectors & ~known);
  int bits = since ? 32 - __builtin_clz(since) : 0;
  counts.reused[std::min(bits, SiteCounts::distances - 1)] += __builtin_popcount(known);
  line = {now, u8(line.held | request.sectors), u8(line.written | (request.site & writes ? request.sectors : 0))};
}

}  // namespace warpwatch_ptx
