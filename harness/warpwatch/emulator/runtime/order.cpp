// The order in which blocks, warps and lanes take their turns.
#include "state.h"

namespace warpwatch_emulator {
namespace {

enum class Order { forward, reverse, random } order;
uint64_t random_state, block_count, block_stride, block_offset;

uint64_t next_random() {  // SplitMix64
  uint64_t z = random_state += 0x9E3779B97F4A7C15;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
  z = (z ^ z >> 27) * 0x94D049BB133111EB;
  return z ^ z >> 31;
}

uint64_t common_divisor(uint64_t a, uint64_t b) { return b ? common_divisor(b, a % b) : a; }

}  // namespace

void read_order() {
  const char* setting = getenv("WARPWATCH_EMULATOR_ORDER");
  if (!setting || !*setting || !strcmp(setting, "forward")) {
    order = Order::forward;
  } else if (!strcmp(setting, "reverse")) {
    order = Order::reverse;
  } else if (!strncmp(setting, "random:", 7) && setting[7] && !setting[7 + strspn(setting + 7, "0123456789")]) {
    order = Order::random;
    random_state = 0;
    for (const char* digit = setting + 7; *digit; ++digit) random_state = random_state * 10 + (*digit - '0');
  } else {
    fail_in(nullptr, nowhere(), "WARPWATCH_EMULATOR_ORDER is '%s'; use forward, reverse or random:SEED", setting);
  }
}

// A stride with no factor in common with the count visits every block once, and needs no table.
void begin_blocks(uint64_t count) {
  block_count = count;
  if (order != Order::random) return;
  block_offset = next_random() % count;
  do block_stride = next_random() % count + 1;
  while (common_divisor(block_stride, count) != 1);
}

uint64_t nth_block(uint64_t n) {
  if (order == Order::random) return (static_cast<unsigned __int128>(n) * block_stride + block_offset) % block_count;
  return order == Order::forward ? n : block_count - 1 - n;
}

void arrange(int* indices, int count) {
  for (int i = 0; i < count; ++i) indices[i] = order == Order::reverse ? count - 1 - i : i;
  if (order != Order::random) return;
  for (int i = count - 1; i > 0; --i) {
    int other = (next_random() >> 32) * (i + 1) >> 32, index = indices[i];
    indices[i] = indices[other];
    indices[other] = index;
  }
}

}  // namespace warpwatch_emulator
