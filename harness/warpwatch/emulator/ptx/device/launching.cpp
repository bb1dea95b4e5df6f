// Launches a translated kernel on the runtime's fibers.
#include "running.h"

namespace warpwatch_ptx {

const LoadedKernel* kernel;
BlockState* block;
u32 thread_count, shared_end, last_site;
std::vector<uint3> started_blocks;

namespace {

constexpr int out_of_resources = 701;
constexpr u32 no_site = ~0u, most_parameter_bytes = 32768;
// A loop that waits for the clock ends after few turns, and a launch that reads it can be repeated.
constexpr u64 ticks_per_reading = 1024;

// Kernels may take the address of either.
alignas(page_bytes) struct {
  char parameters[most_parameter_bytes];
  u32 grid_workspace[page_bytes / 4];
} launch_memory;
u64 launches, clock_at_start, clock_now;

void run_one_thread(const void*) {
  ThreadState& thread = this_thread();
  void* exit_point[5];
  thread.frames = nullptr;
  thread.volatile_loads = thread.last_error = 0;
  thread.exit_point = exit_point;
  if (!__builtin_setjmp(exit_point)) kernel->run_thread(launch_memory.parameters);
}

void fit_to_launch(BlockState& state) {
  for (Page& page : state.shared_pages) clear(page);
  state.shared_pages.assign(shared_end / page_bytes + 2, Page{nullptr, 31, 0, 0, 0, nullptr, nullptr});
  state.shared.resize(state.shared_pages.size() * page_bytes);
  state.launch = launches;
}

void forget_async_work(BlockState& state) {
  for (ThreadState& thread : state.threads)
    for (auto& queue : thread.unfinished) queue.clear();
  for (CountedBarrier& barrier : state.barriers) barrier = {};
  state.mbarriers.clear();
  state.has_async_work = false;
}

void enter_block() { block = static_cast<BlockState*>(runtime::running_block->state); }

void start_block() {
  if (!runtime::running_block->state) runtime::running_block->state = new BlockState();
  enter_block();
  if (block->launch != launches) fit_to_launch(*block);
  if (block->has_async_work) forget_async_work(*block);
  memset(block->shared.data(), runtime::poison, block->shared.size());
  if (started_blocks.size() > most_blocks) lacks("room for a grid of over 33 million blocks");
  begin_block_order(started_blocks.size());
  started_blocks.push_back(runtime::block_index);
  if (is_counting) begin_counted_block();
}

struct PtxLaunch : runtime::Launch {
  void begin_block() override { start_block(); }
  void resume_block() override { enter_block(); }
  void pass_barrier() override {
    pass_block_barrier();
    if (is_counting) put_lanes_in_step();
  }
  void end_block() override {
    if (is_counting) end_counted_block();
  }
  bool starts_another_block(uint64_t started) override { return !is_counting || wants_block(started); }
  // A GPU starts them in order, and a scan's blocks wait for those before them.
  uint64_t block_number(uint64_t started) override {
    return kernel->polls ? started : is_counting ? sampled_block(started) : runtime::nth_block(started);
  }
  runtime::Site last_access() override { return last_site == no_site ? runtime::nowhere() : site_of(last_site); }
  void explain_fault(FILE* line) override { is_counting ? explain_counted_fault() : explain_doubts(line); }
};

void run_once() {
  ++launches;
  last_site = no_site;
  clock_now = clock_at_start;
  launch_memory.grid_workspace[1] = 0;
  started_blocks.assign(1, {});
  begin_ordering();
  runtime::run_blocks();
}

dim3 as_dim3(Extent extent) { return {extent.x, extent.y, extent.z}; }

template <class Triple>
u32 along(const Triple& triple, int axis) {
  return axis == 0 ? triple.x : axis == 1 ? triple.y : triple.z;
}

}  // namespace

bool is_launch_memory(u64 address) { return address - u64(&launch_memory) < sizeof launch_memory; }

u64 special(int which) {
  if (which < threads_x) return along(runtime::thread_index, which);
  if (which < block_x) return along(runtime::block_size, which - threads_x);
  if (which < blocks_x) return along(runtime::block_index, which - block_x);
  if (which < lane_number) return along(runtime::grid_size, which - blocks_x);
  switch (which) {
    case lane_number: return thread_number() % 32;
    case warp_number: return thread_number() / 32;
    case ticks: return clock_now += ticks_per_reading;
    case dynamic_shared_bytes: return shared_end - kernel->dynamic_start;
    case total_shared_bytes: return shared_end - kernel->dynamic_start + kernel->static_shared_bytes;
    default: return u64(launch_memory.grid_workspace);
  }
}

void exit_thread() { __builtin_longjmp(this_thread().exit_point, 1); }

size_t most_dynamic_bytes(const Kernel& chosen) {
  size_t shared_bytes = runtime::architecture.shared_bytes;
  if (chosen.allowed_dynamic_bytes >= 0) return chosen.allowed_dynamic_bytes;
  return shared_bytes - std::min(chosen.static_shared_bytes, shared_bytes);
}

int refusal_of_launch(const Kernel& chosen, Extent grid, Extent size, size_t dynamic_bytes) {
  if (int error = runtime::refusal_of_shape(as_dim3(grid), as_dim3(size))) return error;
  const Extent& required = chosen.required_block;
  bool is_refused = size.x * size.y * size.z > chosen.most_threads || dynamic_bytes > most_dynamic_bytes(chosen) ||
                    (required.x && (size.x != required.x || size.y != required.y || size.z != required.z));
  if (is_refused) return runtime::invalid_value;
  return fits_registers(chosen, size.x * size.y * size.z) ? runtime::success : out_of_resources;
}

int launch(const Kernel& chosen, Extent grid, Extent size, size_t dynamic_bytes, const void* parameters) {
  if (int error = refusal_of_launch(chosen, grid, size, dynamic_bytes)) return error;
  runtime::DeviceLocked locked;
  run_kernel(chosen, grid, size, dynamic_bytes, parameters);
  runtime::note_kernel(kernel->symbol.c_str(), kernel->static_shared_bytes + dynamic_bytes);
  launch_children();
  release_freed_memory();
  return runtime::success;
}

void run_kernel(const Kernel& chosen, Extent grid, Extent size, size_t dynamic_bytes, const void* parameters) {
  kernel = translated_for(chosen, counts_file() ? Purpose::counts : Purpose::checks);
  if (kernel->cluster_size > 1) lacks("clusters of blocks, which kernel " + kernel->name + " needs");
  thread_count = size.x * size.y * size.z;
  PtxLaunch launch;
  launch.signature = launch.name = kernel->name.c_str();
  launch.run_thread = run_one_thread;
  launch.grid = as_dim3(grid);
  launch.block = as_dim3(size);
  launch.most_blocks_at_once = most_resident_threads / std::max(thread_count, 32u);
  runtime::Running running(launch);
  // ptxas would have refused either.
  if (kernel->static_shared_bytes > runtime::architecture.shared_bytes)
    runtime::fail(runtime::nowhere(), "too much shared memory: %zu static bytes; %s allows %zu",
                  kernel->static_shared_bytes, runtime::architecture.name, runtime::architecture.shared_bytes);
  if (kernel->parameter_bytes > most_parameter_bytes)
    runtime::fail(runtime::nowhere(), "too many bytes of arguments: %zu", kernel->parameter_bytes);

  memcpy(launch_memory.parameters, parameters, kernel->parameter_bytes);
  std::copy(kernel->variables.begin(), kernel->variables.end(), kernel->variable_slots);
  lay_out_shared(dynamic_bytes);
  read_benchmark_arrays();
  begin_findings();
  clock_at_start = clock_now;
  u64 shape[] = {u64(kernel), grid.x, grid.y, grid.z, size.x, size.y, size.z, dynamic_bytes};
  std::string identity((char*)shape, sizeof shape);
  identity.append(launch_memory.parameters, kernel->parameter_bytes);
  if (counts_file()) count_launch(run_once, identity, dynamic_bytes);
  else run_and_settle_doubts(run_once, identity);
}

}  // namespace warpwatch_ptx
