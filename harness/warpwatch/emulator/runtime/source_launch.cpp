// Launches a kernel that was compiled from source. Its shared variables have one copy, so blocks run one at a time,
// and those of a cooperative launch take turns with it.
#include <unwind.h>

#include "state.h"

namespace warpwatch_emulator {
namespace {

thread_local Configuration* pending_configuration;

struct Allowance {
  const void* kernel;
  size_t bytes;
  Allowance* next;
}* allowances;

struct SourceLaunch : Launch {
  size_t most_static_bytes = 0;
  bool is_cooperative = false;
  uint64_t blocks_at_barrier = 0, barriers_passed = 0;
  Block* holding_shared = nullptr;
  void take_over_shared() {
    if (holding_shared) holding_shared->state = put_shared_aside();
    holding_shared = running_block;
  }
  void begin_block() override { take_over_shared(), poison_shared(); }
  void resume_block() override { take_over_shared(), take_shared_back(running_block->state); }
  void end_block() override {
    holding_shared = nullptr;
    check_shared();
    if (static_shared_in_block() > most_static_bytes) most_static_bytes = static_shared_in_block();
  }
};

constexpr Error cooperative_launch_too_large = Error(720);
constexpr uint64_t most_waiting_threads = 16384;

uint64_t volume(dim3 size) { return uint64_t(size.x) * size.y * size.z; }

Error refusal(const Configuration& launch, unsigned thread_bound, void* address_in_kernel) {
  if (Error error = refusal_of_shape(launch.grid, launch.block)) return error;
  if (launch.block.x * launch.block.y * launch.block.z > thread_bound)
    return architecture.is_amd ? launch_failure : invalid_value;
  if (launch.dynamic_shared_bytes > architecture.shared_bytes &&
      launch.dynamic_shared_bytes > dynamic_shared_allowed(_Unwind_FindEnclosingFunction(address_in_kernel)))
    return invalid_value;
  if (launch.is_cooperative && volume(launch.grid) > most_waiting_threads / volume(launch.block))
    return cooperative_launch_too_large;
  return success;
}

}  // namespace

Configuration::Configuration(dim3 grid_, dim3 block_, size_t bytes, const void* stream_)
    : grid(grid_), block(block_), dynamic_shared_bytes(bytes), stream(stream_), outer(pending_configuration) {
  pending_configuration = this;
}

Configuration::~Configuration() { pending_configuration = outer; }

int allow_dynamic_shared(const void* kernel, long bytes) {
  if (bytes < 0 || size_t(bytes) > architecture.shared_bytes_opt_in) return invalid_value;
  DeviceLocked locked;
  Allowance* allowance = allowances;
  while (allowance && allowance->kernel != kernel) allowance = allowance->next;
  if (allowance) allowance->bytes = bytes;
  else allowances = new Allowance{kernel, size_t(bytes), allowances};
  return success;
}

size_t dynamic_shared_allowed(const void* kernel) {
  for (const Allowance* allowance = allowances; allowance; allowance = allowance->next)
    if (allowance->kernel == kernel) return allowance->bytes;
  return architecture.shared_bytes;
}

bool (*record_kernel)(const void*, KernelCall);

void run_grid(const char* signature, const char* body_type, unsigned thread_bound, void (*run_thread)(const void*),
              const void* arguments, size_t argument_bytes) {
  if (on_launching_thread()) fail(nowhere(), "the emulator lacks dynamic parallelism: device code calls %s", signature);
  if (!pending_configuration)
    fail(nowhere(), "%s was called without <<<...>>>, or launched from another library", signature);
  const Configuration& given = *pending_configuration;
  if (Error error = (DeviceLocked(), refusal(given, thread_bound, __builtin_return_address(0)))) {
    last_error() = error;
    return;
  }
  KernelCall call{signature,  body_type,   run_thread, arguments, argument_bytes,
                  given.grid, given.block, given.dynamic_shared_bytes, given.is_cooperative};
  if (!record_kernel || !record_kernel(given.stream, call)) run_kernel(call);
}

void run_kernel(const KernelCall& call) {
  DeviceLocked locked;
  SourceLaunch launch;
  launch.signature = call.signature;
  launch.run_thread = call.run_thread;
  launch.arguments = call.arguments;
  launch.grid = call.grid;
  launch.block = call.block;
  launch.dynamic_shared_bytes = call.dynamic_shared_bytes;
  launch.is_cooperative = call.is_cooperative;
  if (call.is_cooperative) launch.most_blocks_at_once = volume(call.grid);
  Running running(launch);
  size_dynamic_shared(launch.dynamic_shared_bytes);
  run_blocks();
  note_kernel(call.body_type ? call.body_type : call.signature, launch.most_static_bytes + launch.dynamic_shared_bytes);
  check_dynamic_shared(SIZE_MAX);
  check_allocations();
}

void grid_barrier(Site site) {
  Thread& thread = calling_thread("barrier", site);
  SourceLaunch& launch = static_cast<SourceLaunch&>(*running_launch);
  if (!launch.is_cooperative)
    fail(site, "only a cooperative launch can wait for its whole grid. Use LaunchCooperativeKernel");
  bool speaks_for_block = !running_block->arriving.arrived;
  block_barrier(false, site);
  if (speaks_for_block) {
    uint64_t passed = launch.barriers_passed;
    if (++launch.blocks_at_barrier == volume(launch.grid)) launch.blocks_at_barrier = 0, ++launch.barriers_passed;
    idle_spins = 0;
    while (launch.barriers_passed == passed)
      take_turns(thread, site, "waits at a barrier that another block never reaches");
  }
  block_barrier(false, site);
}

}  // namespace warpwatch_emulator
