// A GPU thread is a fiber: a stack of its own, and a switch that costs a few nanoseconds.
#pragma once
#include <stddef.h>

#if !defined(__x86_64__) && !defined(__aarch64__) && !defined(WARPWATCH_EMULATOR_UCONTEXT)
#define WARPWATCH_EMULATOR_UCONTEXT
#endif
#ifdef WARPWATCH_EMULATOR_UCONTEXT
#include <ucontext.h>
#endif

namespace warpwatch_emulator {

#ifdef WARPWATCH_EMULATOR_UCONTEXT
using Context = ucontext_t;
inline void switch_context(Context* from, Context* to) { swapcontext(from, to); }
#else
using Context = void*;
void switch_context(Context* from, Context* to) __asm__("warpwatch_switch_context");
#endif

// CUDA allows a thread 512 KiB of local memory.
constexpr size_t stack_bytes = 640 << 10, stack_guard_bytes = 128 << 10;

struct Fiber {
  Context context;
  char* guard;
  Fiber* next_idle;
};

// Fibers are never destroyed: `entry` loops, and runs one GPU thread after another.
Fiber* create_fiber(void (*entry)());

}  // namespace warpwatch_emulator
