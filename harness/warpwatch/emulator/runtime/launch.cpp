// Checks a launch's configuration as the vendors' runtimes do, then runs its blocks.
#include <pthread.h>
#include <unwind.h>

#include "state.h"

namespace warpwatch_emulator {

uint3 block_index;
dim3 block_size, grid_size;
const Launch* running_launch;

namespace {

pthread_mutex_t device_lock = PTHREAD_MUTEX_INITIALIZER;
thread_local Configuration* pending_configuration;
thread_local bool is_launching;

struct Allowance {
  const void* kernel;
  size_t bytes;
  Allowance* next;
}* allowances;

Error refusal(const Configuration& launch, unsigned thread_bound, void* address_in_kernel) {
  const dim3 &grid = launch.grid, &block = launch.block;
  if (block.x > max_threads || block.y > max_threads || block.z > (architecture.is_amd ? max_threads : 64))
    return invalid_configuration;
  unsigned threads = block.x * block.y * block.z;
  if (!threads || threads > max_threads || !grid.x || !grid.y || !grid.z) return invalid_configuration;
  if (architecture.is_amd) {  // A dispatch packet counts each dimension's threads in 32 bits.
    if ((uint64_t(grid.x) * block.x | uint64_t(grid.y) * block.y | uint64_t(grid.z) * block.z) >> 32)
      return invalid_configuration;
  } else if (grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535) {
    return invalid_configuration;
  }
  if (threads > thread_bound) return architecture.is_amd ? launch_failure : invalid_value;
  if (launch.dynamic_shared_bytes > architecture.shared_bytes &&
      launch.dynamic_shared_bytes > dynamic_shared_allowed(_Unwind_FindEnclosingFunction(address_in_kernel)))
    return invalid_value;
  return success;
}

// Returns the most static shared memory that a block used.
size_t run_blocks() {
  size_t shared_bytes = 0;
  uint64_t count = uint64_t(grid_size.x) * grid_size.y * grid_size.z;
  begin_blocks(count);
  for (uint64_t n = 0; n < count; ++n) {
    uint64_t block = nth_block(n), row = block / grid_size.x;
    block_index = {unsigned(block % grid_size.x), unsigned(row % grid_size.y), unsigned(row / grid_size.y)};
    block_is_running = true;
    poison_shared();
    run_block();
    check_shared();
    block_is_running = false;
    if (static_shared_in_block() > shared_bytes) shared_bytes = static_shared_in_block();
  }
  return shared_bytes;
}

}  // namespace

bool on_launching_thread() { return is_launching; }

int& last_error() {
  static thread_local int error;
  return error;
}

Configuration::Configuration(dim3 grid_, dim3 block_, size_t bytes, const void*)
    : grid(grid_), block(block_), dynamic_shared_bytes(bytes), outer(pending_configuration) {
  pending_configuration = this;
}

Configuration::~Configuration() { pending_configuration = outer; }

int allow_dynamic_shared(const void* kernel, long bytes) {
  if (bytes < 0 || size_t(bytes) > architecture.shared_bytes_opt_in) return invalid_value;
  pthread_mutex_lock(&device_lock);
  Allowance* allowance = allowances;
  while (allowance && allowance->kernel != kernel) allowance = allowance->next;
  if (allowance) allowance->bytes = bytes;
  else allowances = new Allowance{kernel, size_t(bytes), allowances};
  pthread_mutex_unlock(&device_lock);
  return success;
}

size_t dynamic_shared_allowed(const void* kernel) {
  for (const Allowance* allowance = allowances; allowance; allowance = allowance->next)
    if (allowance->kernel == kernel) return allowance->bytes;
  return architecture.shared_bytes;
}

void run_grid(const char* signature, const char* body_type, unsigned thread_bound, void (*run_thread)(const void*),
              const void* arguments) {
  if (is_launching) fail(nowhere(), "the emulator lacks dynamic parallelism: device code calls %s", signature);
  if (!pending_configuration)
    fail(nowhere(), "%s was called without <<<...>>>, or launched from another library", signature);
  const Configuration& configuration = *pending_configuration;
  pthread_mutex_lock(&device_lock);
  if (Error error = refusal(configuration, thread_bound, __builtin_return_address(0))) {
    last_error() = error;
  } else {
    Launch launch{signature, run_thread, arguments, configuration.dynamic_shared_bytes};
    running_launch = &launch;
    is_launching = true;
    grid_size = configuration.grid;
    block_size = configuration.block;
    FaultWatch watch;
    read_order();
    size_dynamic_shared(launch.dynamic_shared_bytes);
    prepare_threads();
    note_kernel(body_type ? body_type : signature, run_blocks() + launch.dynamic_shared_bytes);
    check_dynamic_shared(SIZE_MAX);
    check_allocations();
    is_launching = false;
    running_launch = nullptr;
  }
  pthread_mutex_unlock(&device_lock);
}

}  // namespace warpwatch_emulator
