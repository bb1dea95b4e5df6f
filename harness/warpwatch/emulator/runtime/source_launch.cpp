// Launches a kernel that was compiled from source. Its shared variables have one copy, so blocks run one at a time.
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
  void begin_block() override { poison_shared(); }
  void end_block() override {
    check_shared();
    if (static_shared_in_block() > most_static_bytes) most_static_bytes = static_shared_in_block();
  }
};

Error refusal(const Configuration& launch, unsigned thread_bound, void* address_in_kernel) {
  if (Error error = refusal_of_shape(launch.grid, launch.block)) return error;
  if (launch.block.x * launch.block.y * launch.block.z > thread_bound)
    return architecture.is_amd ? launch_failure : invalid_value;
  if (launch.dynamic_shared_bytes > architecture.shared_bytes &&
      launch.dynamic_shared_bytes > dynamic_shared_allowed(_Unwind_FindEnclosingFunction(address_in_kernel)))
    return invalid_value;
  return success;
}

}  // namespace

Configuration::Configuration(dim3 grid_, dim3 block_, size_t bytes, const void*)
    : grid(grid_), block(block_), dynamic_shared_bytes(bytes), outer(pending_configuration) {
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

void run_grid(const char* signature, const char* body_type, unsigned thread_bound, void (*run_thread)(const void*),
              const void* arguments) {
  if (on_launching_thread()) fail(nowhere(), "the emulator lacks dynamic parallelism: device code calls %s", signature);
  if (!pending_configuration)
    fail(nowhere(), "%s was called without <<<...>>>, or launched from another library", signature);
  const Configuration& configuration = *pending_configuration;
  DeviceLocked locked;
  if (Error error = refusal(configuration, thread_bound, __builtin_return_address(0))) {
    last_error() = error;
    return;
  }
  SourceLaunch launch;
  launch.signature = signature;
  launch.run_thread = run_thread;
  launch.arguments = arguments;
  launch.grid = configuration.grid;
  launch.block = configuration.block;
  launch.dynamic_shared_bytes = configuration.dynamic_shared_bytes;
  Running running(launch);
  size_dynamic_shared(launch.dynamic_shared_bytes);
  run_blocks();
  note_kernel(body_type ? body_type : signature, launch.most_static_bytes + launch.dynamic_shared_bytes);
  check_dynamic_shared(SIZE_MAX);
  check_allocations();
}

}  // namespace warpwatch_emulator
