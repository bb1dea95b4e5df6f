// Turns whatever goes wrong in a kernel into one line on standard error, and an abort.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "state.h"

namespace warpwatch_emulator {
namespace {

constexpr int watched_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
struct sigaction previous_actions[4];
stack_t previous_signal_stack;
char signal_stack[128 << 10];

// "void ns::k(float*) [with int N = 4]" is shown as "ns::k [with int N = 4]".
void print_kernel(FILE* line, const char* signature) {
  const char* name = strstr(signature, "void ");
  name = name ? name + 5 : signature;
  const char* parameters = strchr(name, '(');
  while (parameters && !strncmp(parameters, "(anonymous", 10)) parameters = strchr(parameters + 1, '(');
  const char* arguments = strstr(name, ") [");
  fprintf(line, "kernel %.*s%s", parameters ? int(parameters - name) : 200, name, arguments ? arguments + 1 : "");
}

[[noreturn]] void report(const Thread* thread, Site site, const char* format, va_list values) {
  static char text[2048];
  FILE* line = fmemopen(text, sizeof text - 1, "w");
  if (site.file) fprintf(line, "%s:%d: ", site.file, site.line);
  vfprintf(line, format, values);
  if (on_launching_thread()) {
    fputs("; in ", line);
    if (running_launch->name) fprintf(line, "kernel %s", running_launch->name);
    else print_kernel(line, running_launch->signature);
    if (running_block) fprintf(line, ", block (%u,%u,%u)", block_index.x, block_index.y, block_index.z);
    if (thread) fprintf(line, ", thread (%u,%u,%u)", thread->index.x, thread->index.y, thread->index.z);
    running_launch->explain_fault(line);
  }
  fclose(line);
  fflush(stdout);
  dprintf(STDERR_FILENO, "warpwatch emulator: %s\n", text);
  abort();
}

// Asks addr2line, where it is installed, for the innermost frame that is not in the emulator's own headers.
Site source_of(void* instruction) {
  Dl_info symbol;
  link_map* module;
  int ends[2];
  if (!instruction || !dladdr1(instruction, &symbol, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) || pipe(ends))
    return nowhere();
  char offset[32], program[64];
  snprintf(offset, sizeof offset, "%zx", size_t(instruction) - size_t(module->l_addr));
  snprintf(program, sizeof program, "/proc/%d/exe", int(getpid()));
  const char* command[] = {"addr2line", "-i", "-e", *module->l_name ? module->l_name : program, offset, nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child;
  if (posix_spawnp(&child, command[0], &actions, nullptr, const_cast<char**>(command), environ)) return nowhere();
  close(ends[1]);
  FILE* answer = fdopen(ends[0], "r");
  static char frame[1024];
  while (answer && fgets(frame, sizeof frame, answer)) {
    char* colon = strrchr(frame, ':');
    if (!colon || !atoi(colon + 1) || strstr(frame, "/warpwatch_emulator/")) continue;
    *colon = '\0';
    const char* file = frame;
    while (!strncmp(file, "./", 2)) file += 2;
    return Site(file, atoi(colon + 1));
  }
  return nowhere();
}

void* faulting_instruction([[maybe_unused]] void* context) {
#if defined(__x86_64__)
  return reinterpret_cast<void*>(static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP]);
#elif defined(__aarch64__)
  return reinterpret_cast<void*>(static_cast<ucontext_t*>(context)->uc_mcontext.pc);
#else
  return nullptr;
#endif
}

void restore_actions() {
  for (int i = 0; i < 4; ++i) sigaction(watched_signals[i], &previous_actions[i], nullptr);
}

void on_fault(int signal, siginfo_t* fault, void* context) {
  restore_actions();
  if (!on_launching_thread()) return;  // The instruction runs again, and meets the program's own handler.
  Site site = running_launch->last_access();
  if (!site.file) site = source_of(faulting_instruction(context));
  if (signal == SIGFPE) fail(site, "integer division by zero, or its overflow");
  if (signal == SIGILL) fail(site, "trap or illegal instruction");
  const char* guard = running_thread && running_thread->fiber ? running_thread->fiber->guard : nullptr;
  if (guard && fault->si_addr >= guard && fault->si_addr < guard + stack_guard_bytes)
    fail(site, "stack overflow: a thread has 512 KiB for its local variables and calls");
  char place[256];
  if (!describe_allocation(fault->si_addr, place, sizeof place) &&
      !describe_shared(fault->si_addr, place, sizeof place))
    snprintf(place, sizeof place, "address 0x%zx", size_t(fault->si_addr));
  fail(site, "illegal memory access at %s", place);
}

}  // namespace

void fail(Site site, const char* format, ...) {
  va_list values;
  va_start(values, format);
  report(running_thread, site, format, values);
}

void fail_in(const Thread* thread, Site site, const char* format, ...) {
  va_list values;
  va_start(values, format);
  report(thread, site, format, values);
}

FaultWatch::FaultWatch() {
  stack_t stack{};
  stack.ss_sp = signal_stack;
  stack.ss_size = sizeof signal_stack;
  sigaltstack(&stack, &previous_signal_stack);
  struct sigaction action {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (int i = 0; i < 4; ++i) sigaction(watched_signals[i], &action, &previous_actions[i]);
}

FaultWatch::~FaultWatch() {
  restore_actions();
  sigaltstack(&previous_signal_stack, nullptr);
}

// Hidden, so it replaces the C library's only for this library's own assertions.
extern "C" void __assert_fail(const char* condition, const char* file, unsigned line, const char* function) {
  if (on_launching_thread()) fail(Site(file, line), "assertion failed: %s", condition);
  reinterpret_cast<decltype(&__assert_fail)>(dlsym(RTLD_NEXT, "__assert_fail"))(condition, file, line, function);
}

// What -fsanitize=alignment passes to its handler.
struct MisalignedAccess {
  const char* file;
  uint32_t line, column;
  const void* type;
  unsigned char log_alignment;
};

extern "C" void __ubsan_handle_type_mismatch_v1(void* details, void* address) {
  const MisalignedAccess& access = *static_cast<MisalignedAccess*>(details);
  if (!on_launching_thread()) return;  // Host code may do as its processor allows.
  Site site(access.file, access.line);
  if (!access.file || strstr(access.file, "/warpwatch_emulator/"))
    site = source_of(static_cast<char*>(__builtin_return_address(0)) - 1);
  fail(site, "misaligned address %p for a type that needs %d-byte alignment", address, 1 << access.log_alignment);
}

}  // namespace warpwatch_emulator
