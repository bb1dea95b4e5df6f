// Checks a launch's shape as the vendors' runtimes do, and runs its blocks.
#include <pthread.h>

#include "state.h"

namespace warpwatch_emulator {

uint3 block_index;
dim3 block_size, grid_size;
Launch* running_launch;

namespace {

pthread_mutex_t device_lock = PTHREAD_MUTEX_INITIALIZER;
thread_local bool is_launching;
Block* unused_blocks;

Block* take_block() {
  Block* block = unused_blocks ? unused_blocks : static_cast<Block*>(calloc(1, sizeof(Block)));
  if (!block) fail_in(nullptr, nowhere(), "the host has no memory left for a block");
  unused_blocks = block->next;
  prepare_threads(*block);
  return block;
}

void enter(Block& block) {
  running_block = &block;
  block_index = block.index;
}

// The blocks that gave way, in the order of their next turns.
struct Waiting {
  Block *first = nullptr, **end = &first;
  unsigned count = 0;
  void add(Block* block) {
    block->next = nullptr;
    *end = block;
    end = &block->next;
    ++count;
  }
  Block* take() {
    Block* block = first;
    if (!(first = block->next)) end = &first;
    --count;
    return block;
  }
};

}  // namespace

DeviceLocked::DeviceLocked() { pthread_mutex_lock(&device_lock); }
DeviceLocked::~DeviceLocked() { pthread_mutex_unlock(&device_lock); }

bool on_launching_thread() { return is_launching; }

int& last_error() {
  static thread_local int error;
  return error;
}

Error refusal_of_shape(dim3 grid, dim3 block) {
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
  return success;
}

Running::Running(Launch& launch) {
  running_launch = &launch;
  is_launching = true;
  grid_size = launch.grid;
  block_size = launch.block;
}

Running::~Running() {
  is_launching = false;
  running_launch = nullptr;
}

void run_blocks() {
  Launch& launch = *running_launch;
  uint64_t count = uint64_t(grid_size.x) * grid_size.y * grid_size.z, started = 0;
  read_order();
  begin_blocks(count);
  idle_spins = 0;
  Waiting waiting;
  Block* finished = nullptr;  // The next block takes its place, with its threads already numbered.
  auto put_away = [&] {
    if (finished) finished->next = unused_blocks, unused_blocks = finished;
  };
  for (bool has_more; (has_more = started < count && launch.starts_another_block(started)) || waiting.count;) {
    Block* block;
    if (has_more && waiting.count < launch.most_blocks_at_once) {
      block = finished ? finished : take_block();
      finished = nullptr;
      uint64_t number = launch.block_number(started), row = number / grid_size.x;
      ++started;
      block->index = {unsigned(number % grid_size.x), unsigned(row % grid_size.y), unsigned(row / grid_size.y)};
      enter(*block);
      start_threads(*block);
      launch.begin_block();
    } else {
      enter(*(block = waiting.take()));
      launch.resume_block();
    }
    if (run_threads(*block, launch.most_blocks_at_once > 1)) {
      launch.end_block();
      put_away();
      finished = block;
    } else {
      waiting.add(block);
    }
    running_block = nullptr;
  }
  put_away();
}

}  // namespace warpwatch_emulator
