// Chooses the blocks of a launch that are counted, and scales their counts. No clock is read, so the counts repeat.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "running.h"

namespace warpwatch_ptx {

u64 work_left;

namespace {

// In the units of Counts::work. A call's launches share the first, and one that would pass the second is given up.
constexpr u64 usual_work = 24'000'000, most_work = 150'000'000;
constexpr u64 enough_blocks = 32;
constexpr double small_error = 0.005;

// The first and the last block are often unlike the rest, and show how far the accesses reach. So they stand for
// themselves, and the others are spread evenly between them.
struct Sample {
  u64 blocks, stride, budget, work_at_start;
  u64 ended = 0, inner = 0;
  Counts of_inner, of_ends;
  double sum = 0, squares = 0;  // Of the inner blocks' work.
  double most = 0, most_of_an_end = 0;
  struct Turns {
    u64 count, blocks;
  };
  std::unordered_map<u64, Turns> turns;

  bool is_end(u64 number) const { return !kernel->polls && blocks > 2 && (number == 0 || number == blocks - 1); }
  u64 inner_blocks() const { return blocks - (ended - inner); }
  // The standard error of the estimate of the work, as a share of it.
  double error() const {
    if (inner == inner_blocks()) return 0;
    if (inner == 1) return ended > 1 ? fabs(most_of_an_end / sum - 1) : 0;
    double variance = std::max(0.0, squares - sum * sum / inner) / (inner - 1);
    return sqrt(variance / inner * (1 - double(inner) / inner_blocks())) / (sum / inner);
  }
} sample;

std::string file_of_call;
std::unordered_map<std::string, std::string> sampled_launches;
std::unordered_set<const LoadedKernel*> described;

Counts no_counts() {
  return {std::vector<StretchCounts>(kernel->stretches.size()), std::vector<SiteCounts>(kernel->lines.size()), 0};
}

template <class Row>
void add_rows(std::vector<Row>& totals, const std::vector<Row>& rows) {
  u64* total = reinterpret_cast<u64*>(totals.data());
  const u64* count = reinterpret_cast<const u64*>(rows.data());
  for (size_t i = 0; i < rows.size() * sizeof(Row) / sizeof(u64); ++i) total[i] += count[i];
}

// As JSON, with each row's fields in their order.
template <class Row>
std::string scaled_rows(const std::vector<Row>& inner, const std::vector<Row>& ends) {
  double scale = double(sample.inner_blocks()) / sample.inner;
  std::string text = "[";
  for (size_t row = 0; row < inner.size(); ++row) {
    const u64 *count = reinterpret_cast<const u64*>(&inner[row]), *own = reinterpret_cast<const u64*>(&ends[row]);
    for (size_t i = 0; i < sizeof(Row) / sizeof(u64); ++i)
      text += (i ? "," : row ? ",[" : "[") + std::to_string(llround(scale * count[i]) + own[i]);
    text += "]";
  }
  return text + "]";
}

// A line that most of the sample's blocks want is taken to be wanted by those that did not run, too.
u64 most_turns_at_a_line() {
  u64 most = 0;
  for (const auto& [line, turns] : sample.turns) {
    bool is_common = turns.blocks > 1 && 2 * turns.blocks > sample.ended;
    most = std::max(most, is_common ? u64(double(turns.count) * sample.blocks / sample.ended) : turns.count);
  }
  return most;
}

// analysis/predicting/record.py reads it. Whole numbers print alike in every locale.
std::string launch_record(size_t dynamic_bytes) {
  auto list = [](std::initializer_list<u64> numbers) {
    std::string text;
    for (u64 number : numbers) text += (text.empty() ? "[" : ",") + std::to_string(number);
    return text + "]";
  };
  auto field = [](const char* name, const std::string& value) { return ",\"" + std::string(name) + "\":" + value; };
  auto number = [&](const char* name, u64 value) { return field(name, std::to_string(value)); };
  const dim3 &grid = runtime::grid_size, &size = runtime::block_size;
  std::string reach;
  for (const Range& range : ranges) reach += (reach.empty() ? "" : ",") + list({std::min(range.first, range.end), range.end});
  double mean = double(sample.of_inner.work) / sample.inner;
  return "{\"launch\":" + std::to_string(u64(kernel)) + field("grid", list({grid.x, grid.y, grid.z})) +
         field("block", list({size.x, size.y, size.z})) + number("dynamic_shared", dynamic_bytes) +
         number("blocks_run", sample.ended) + number("has_ends", sample.ended == sample.blocks || sample.ended - sample.inner == 2) +
         number("error_in_1000", llround(1000 * sample.error())) + number("slowest_in_1000", llround(1000 * sample.most / mean)) +
         number("most_turns", most_turns_at_a_line()) + field("ranges", "[" + reach + "]") +
         field("stretches", scaled_rows(sample.of_inner.stretches, sample.of_ends.stretches)) +
         field("sites", scaled_rows(sample.of_inner.sites, sample.of_ends.sites)) + "}";
}

void append(const std::string& line) {
  FILE* file = fopen(counts_file(), "ae");
  if (!file || fprintf(file, "%s\n", line.c_str()) < 0 || fclose(file))
    runtime::fail(runtime::nowhere(), "cannot write the counts to %s: %m", counts_file());
}

}  // namespace

const char* counts_file() {
  const char* path = getenv("WARPWATCH_EMULATOR_COUNTS");
  return path && *path ? path : nullptr;
}

void count_launch(void (*run)(), const std::string& identity, size_t dynamic_bytes) {
  if (file_of_call != counts_file()) {
    file_of_call = counts_file();
    work_left = most_work;
    sampled_launches.clear();
    described.clear();
  }
  if (described.insert(kernel).second) append("{\"kernel\":" + std::to_string(u64(kernel)) + "," + kernel->record.substr(1));
  if (auto known = sampled_launches.find(identity); known != sampled_launches.end()) return append(known->second);
  u64 blocks = u64(runtime::grid_size.x) * runtime::grid_size.y * runtime::grid_size.z, spent = most_work - work_left;
  u64 stride = blocks * 0.618 + 1;  // The golden ratio spreads any number of them evenly.
  while (blocks > 2 && std::gcd(stride, blocks - 2) != 1) ++stride;
  sample = {blocks, stride, (usual_work - std::min(spent, usual_work)) / 2, work_left, 0, 0, no_counts(), no_counts()};
  ranges.assign(kernel->lines.size(), {});
  is_counting = is_tracing = true;
  run();
  is_counting = is_tracing = false;
  forget_pages();
  std::string line = launch_record(dynamic_bytes);
  append(line);
  if (sample.ended < blocks) sampled_launches[identity] = line;
}

bool wants_block(u64 started) {
  // A block that waits for a later one has not ended.
  if (!started || started > sample.ended) return true;
  u64 spent = sample.work_at_start - work_left, each = spent / started;
  if (started < 3) return 2 * (3 - started) * each < work_left;
  if (double(each) * sample.blocks <= sample.budget) return true;
  return spent + each <= sample.budget && (started < enough_blocks || sample.error() > small_error);
}

u64 sampled_block(u64 started) {
  u64 blocks = sample.blocks;
  if (blocks <= 2) return started;
  if (started == 1 || started == 2) return started == 1 ? 0 : blocks - 1;
  return 1 + (u128(started ? started - 2 : 0) * sample.stride + (blocks - 2) / 2) % (blocks - 2);
}

void begin_counted_block() {
  const uint3& index = runtime::block_index;
  CountedBlock& counted = block->counted;
  counted.number = (u64(index.z) * runtime::grid_size.y + index.y) * runtime::grid_size.x + index.x;
  counted.traces.resize(thread_count);
  for (Trace& trace : counted.traces) trace.rank = 0;
  counted.counts = no_counts();
  counted.reuse = {};
  counted.turns.clear();
}

void end_counted_block() {
  put_lanes_in_step();
  const CountedBlock& counted = block->counted;
  bool is_end = sample.is_end(counted.number);
  Counts& totals = is_end ? sample.of_ends : sample.of_inner;
  add_rows(totals.stretches, counted.counts.stretches);
  add_rows(totals.sites, counted.counts.sites);
  double work = counted.counts.work;
  totals.work += counted.counts.work;
  ++sample.ended;
  sample.most = std::max(sample.most, work);
  if (is_end) sample.most_of_an_end = std::max(sample.most_of_an_end, work);
  else ++sample.inner, sample.sum += work, sample.squares += work * work;
  for (const auto& [line, count] : counted.turns) sample.turns[line].count += count, ++sample.turns[line].blocks;
}

void give_up_counting() {
  lacks("the time to count kernel " + kernel->name + ", since even a few of its blocks are too much work");
}

void count_transfer(const void* to, const void* from, size_t bytes, bool crosses_bus) {
  if (!counts_file()) return;
  runtime::DeviceLocked locked;
  append("{\"transfer\":" + std::to_string(bytes) + ",\"to\":" + std::to_string(u64(to)) +
         ",\"source\":" + std::to_string(u64(from)) + ",\"crosses_bus\":" + std::to_string(crosses_bus) + "}");
}

}  // namespace warpwatch_ptx
