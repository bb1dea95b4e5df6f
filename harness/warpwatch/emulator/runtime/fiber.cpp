#include <sys/mman.h>

#include "state.h"

// The switch saves the registers that a call must preserve. It leaves by a jump, because a return would always be
// mispredicted.
#if defined(WARPWATCH_EMULATOR_UCONTEXT)
#elif defined(__x86_64__)
__asm__(R"(
  .pushsection .text
  .globl warpwatch_switch_context
  .hidden warpwatch_switch_context
  .type warpwatch_switch_context, @function
warpwatch_switch_context:
  pushq %rbp; pushq %rbx; pushq %r12; pushq %r13; pushq %r14; pushq %r15
  movq %rsp, (%rdi)
  movq (%rsi), %rsp
  popq %r15; popq %r14; popq %r13; popq %r12; popq %rbx; popq %rbp
  popq %rax
  jmp *%rax
  .popsection
)");
constexpr int frame_words = 8, resume_address_word = 6;
#else
__asm__(R"(
  .pushsection .text
  .globl warpwatch_switch_context
  .hidden warpwatch_switch_context
  .type warpwatch_switch_context, %function
  .p2align 2
warpwatch_switch_context:
  sub sp, sp, #160
  stp x19, x20, [sp, #0];  stp x21, x22, [sp, #16];  stp x23, x24, [sp, #32];  stp x25, x26, [sp, #48]
  stp x27, x28, [sp, #64]; stp x29, x30, [sp, #80]
  stp d8, d9, [sp, #96];   stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]
  mov x2, sp
  str x2, [x0]
  ldr x2, [x1]
  mov sp, x2
  ldp x19, x20, [sp, #0];  ldp x21, x22, [sp, #16];  ldp x23, x24, [sp, #32];  ldp x25, x26, [sp, #48]
  ldp x27, x28, [sp, #64]; ldp x29, x17, [sp, #80]
  ldp d8, d9, [sp, #96];   ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]
  add sp, sp, #160
  mov x30, xzr
  ret x17
  .popsection
)");
constexpr int frame_words = 20, resume_address_word = 11;
#endif

namespace warpwatch_emulator {

Fiber* create_fiber(void (*entry)()) {
  void* mapping = mmap(nullptr, stack_guard_bytes + stack_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  Fiber* fiber = static_cast<Fiber*>(calloc(1, sizeof(Fiber)));
  if (!fiber || mapping == MAP_FAILED || mprotect(mapping, stack_guard_bytes, PROT_NONE))
    fail_in(nullptr, nowhere(), "the host has no memory left for a thread's stack");
  fiber->guard = static_cast<char*>(mapping);
  char* bottom = fiber->guard + stack_guard_bytes;
  // Stacks that all began at a page boundary would compete for the same few cache sets.
  static unsigned created;
  size_t usable = stack_bytes - created++ * 448 % 65536;
#ifdef WARPWATCH_EMULATOR_UCONTEXT
  getcontext(&fiber->context);
  fiber->context.uc_stack.ss_sp = bottom;
  fiber->context.uc_stack.ss_size = usable;
  makecontext(&fiber->context, entry, 0);
#else
  void** frame = reinterpret_cast<void**>(bottom + usable) - frame_words;
  frame[resume_address_word] = reinterpret_cast<void*>(entry);
  fiber->context = frame;
#endif
  return fiber;
}

}  // namespace warpwatch_emulator
