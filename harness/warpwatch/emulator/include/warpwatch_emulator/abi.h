// What compiled kernels and the runtime agree on. The runtime is the same for every architecture.
#pragma once
#include <stddef.h>

struct uint3 { unsigned x, y, z; };

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x_ = 1, unsigned y_ = 1, unsigned z_ = 1) : x(x_), y(y_), z(z_) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};

#define WARPWATCH_HIDDEN __attribute__((visibility("hidden")))

namespace warpwatch_emulator {

using Lanes = unsigned long long;  // One bit for each lane of a warp.
using Bits = unsigned long long;

struct Architecture {
  const char* name;
  bool is_amd;
  int warp_size, major, minor;
  size_t shared_bytes, shared_bytes_opt_in;
};

// As a default argument, this is the caller's place in the source.
struct Site {
  const char* file;
  int line;
  Site(const char* file_ = __builtin_FILE(), int line_ = __builtin_LINE()) : file(file_), line(line_) {}
};

[[noreturn]] void fail(Site site, const char* format, ...) __attribute__((format(printf, 2, 3)));

// Launches. A Configuration waits, for as long as it lives, for a kernel to be called.
struct Configuration {
  dim3 grid, block;
  size_t dynamic_shared_bytes;
  const void* stream;
  bool is_cooperative = false;
  Configuration* outer;
  Configuration(dim3 grid, dim3 block, size_t dynamic_shared_bytes = 0, const void* stream = nullptr);
  ~Configuration();
};
void run_grid(const char* signature, const char* body_type, unsigned thread_bound, void (*run_thread)(const void*),
              const void* arguments, size_t argument_bytes);
// A launch that has been checked. A graph keeps it, to run it later.
struct KernelCall {
  const char *signature, *body_type;
  void (*run_thread)(const void*);
  const void* arguments;
  size_t argument_bytes;
  dim3 grid, block;
  size_t dynamic_shared_bytes;
  bool is_cooperative;
};
void run_kernel(const KernelCall& call);
extern WARPWATCH_HIDDEN bool (*record_kernel)(const void* stream, KernelCall call);  // True if a graph took it.
void grid_barrier(Site site);
bool on_launching_thread();
int allow_dynamic_shared(const void* kernel, long bytes);
size_t dynamic_shared_allowed(const void* kernel);
int& last_error();

// Shared memory.
extern WARPWATCH_HIDDEN unsigned long long block_serial;
struct Shared {
  void* data;
  unsigned long long poisoned_for;
  void poison();
  void use() { if (poisoned_for != block_serial) poison(); }
};
Shared& declare_shared(const char* name, size_t bytes, size_t alignment, bool at_namespace_scope, Site = Site());
void* dynamic_shared_start();

// Device memory.
enum class Memory { none = 0, host = 1, device = 2, managed = 3, stream_ordered = 4 };
int allocate(void** pointer, size_t bytes, Memory kind);
int release(void* pointer, bool may_wait);
void pin(const void* start, size_t bytes);
void unpin(const void* start);
bool overruns_allocation(const void* pointer, size_t bytes);
Memory memory_kind(const void* pointer);
bool is_on_stack(const void* address);
constexpr size_t device_memory_bytes = size_t(16) << 30;

// What the host asks of the device, for a trace. `direction` is a cudaMemcpyKind.
void note_wait();
void note_fill();
void note_copy(const void* to, const void* from, int direction, bool is_async);

// Where threads meet.
struct BarrierCount { int arrived, agreed; };
BarrierCount block_barrier(bool predicate, Site site);

// The lanes that take part: those that a mask names, or those that came the same way through the code.
struct Group {
  Lanes mask;
  bool is_masked;
  bool is_exact = false;  // Lanes that have returned, or that the block lacks, must not be in the mask.
};
struct Vote { Lanes active, agreed; };
int lane_id();
void warp_barrier(Group group, Site site);
Bits shuffle(Group group, Bits value, int source_lane, Site site);
Vote vote(Group group, bool predicate, Site site);
Vote match(Group group, Bits value, Site site);
Lanes gather(Group group, Bits value, Bits* of_each_lane, Site site);
void spin(Site site);  // The caller waits on memory, so others must get a turn.
extern WARPWATCH_HIDDEN unsigned long long idle_spins;

// One level of a thread's way through the code: a function or a loop. See source/convergence.py.
struct Step;
extern WARPWATCH_HIDDEN Step* innermost_step;
// A __host__ __device__ function passes whether it is on the device, since any number of host threads may run it.
struct Step {
  Step* outer;
  unsigned iteration = 0, position = 0;
  bool is_kept;
  explicit Step(bool on_device = true) : outer(on_device ? innermost_step : nullptr), is_kept(on_device) {
    if (is_kept) innermost_step = this;
  }
  Step(const Step&) = delete;
  ~Step() { if (is_kept) innermost_step = outer; }
};
constexpr void reach(unsigned position, bool on_device = true) {
  if (!__builtin_is_constant_evaluated() && on_device && innermost_step) innermost_step->position = position;
}
// That of an operator or a constructor, whose caller does not say how far it has come.
struct UnplacedStep : Step {
  static constexpr unsigned mark = ~0u;
  unsigned callers_position = outer ? outer->position : 0;
  explicit UnplacedStep(bool on_device = true) : Step(on_device) {
    iteration = mark;
    if (outer) outer->position = 0;
  }
  ~UnplacedStep() { if (outer) outer->position = callers_position; }
};
struct Loop : Step {
  explicit Loop(unsigned start, bool on_device = true) : Step(on_device) { if (outer) outer->position = start; }
};
struct Iteration {
  Loop& loop;
  ~Iteration() { ++loop.iteration; }
};
void wait_for_earlier_lanes(unsigned position);  // What lockstep does for free. See source/lockstep.py.

// Matrix instructions: D = A B + C, with the operands spread over a warp.
enum class Element { f16, bf16, f32, f64, i8, i32 };
enum class MatrixLayout { mfma, wmma_rdna3, wmma_rdna4 };
struct MatrixInstruction {
  MatrixLayout layout;
  int size, depth;  // D is size x size; A is size x depth.
  Element input, accumulator;
};
void multiply_matrices(const MatrixInstruction&, const void* a, const void* b, void* accumulator, Site site);
void once_per_warp(const char* name, void (*work)(void* const* of_each_lane), void* operands, Site site);

// What a GPU makes of a float that an integer type cannot hold.
Bits convert_beyond_range(double value, bool is_double, int bits, bool is_signed, Site site);

// 16-bit floats. Rounding starts from double, which holds the sum or product of two of them closely enough.
enum class Rounding { nearest, toward_zero, down, up };
extern WARPWATCH_HIDDEN float half_values[65536];
unsigned short round_to_half(double value, Rounding = Rounding::nearest) __attribute__((const));
unsigned short round_to_bfloat16(double value, Rounding = Rounding::nearest) __attribute__((const));

}  // namespace warpwatch_emulator
