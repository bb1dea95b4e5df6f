// Shared memory. Reading just past an array is harmless on a GPU, so here it yields poison; writing there is an error.
#include "state.h"

namespace warpwatch_emulator {

unsigned long long block_serial;

namespace {

constexpr size_t margin_bytes = 1024, largest_dynamic_bytes = 228 << 10;

struct Variable : Shared {
  const char* name;
  Site site;
  Region region;
  bool at_namespace_scope;
  Variable *next, *next_in_block;
};

Variable *variables, *variables_in_block;
size_t static_bytes_in_block;
// Kernels keep references to dynamic shared memory, so it never moves; only its size changes.
Region dynamic_region;

void map_or_fail(Region& region, size_t bytes, size_t alignment) {
  if (!region.map(bytes, alignment, margin_bytes)) fail(nowhere(), "the host has no memory left for shared memory");
}

}  // namespace

Shared& declare_shared(const char* name, size_t bytes, size_t alignment, bool at_namespace_scope, Site site) {
  Variable* variable = new Variable{{}, name, site, {}, at_namespace_scope, variables, nullptr};
  map_or_fail(variable->region, bytes, alignment < 128 ? 128 : alignment);
  variable->data = variable->region.data;
  return *(variables = variable);
}

void Shared::poison() {
  Variable& variable = static_cast<Variable&>(*this);
  poisoned_for = block_serial;
  memset(data, warpwatch_emulator::poison, variable.region.bytes);
  variable.next_in_block = variables_in_block;
  variables_in_block = &variable;
  if (variable.at_namespace_scope || !running_launch) return;  // Nothing tells whether this kernel uses it.
  static_bytes_in_block += variable.region.bytes;
  size_t dynamic_bytes = running_launch->dynamic_shared_bytes;
  if (static_bytes_in_block > architecture.shared_bytes ||
      static_bytes_in_block + dynamic_bytes > architecture.shared_bytes_opt_in)
    fail(variable.site, "too much shared memory: %zu static and %zu dynamic bytes; %s allows %zu static and %zu in all",
         static_bytes_in_block, dynamic_bytes, architecture.name, architecture.shared_bytes,
         architecture.shared_bytes_opt_in);
}

void* dynamic_shared_start() {
  if (!dynamic_region.data) map_or_fail(dynamic_region, largest_dynamic_bytes, 1024);
  return dynamic_region.data;
}

void size_dynamic_shared(size_t bytes) {
  dynamic_shared_start();
  memset(dynamic_region.data, poison, bytes > dynamic_region.bytes ? bytes : dynamic_region.bytes);
  dynamic_region.bytes = bytes;
}

void poison_shared() {
  ++block_serial;
  variables_in_block = nullptr;
  static_bytes_in_block = 0;
  memset(dynamic_region.data, poison, dynamic_region.bytes);
  for (Variable* variable = variables; variable; variable = variable->next)
    if (variable->at_namespace_scope) variable->poison();
}

// A block that waits for others takes its shared memory with it.
void* put_shared_aside() {
  size_t bytes = dynamic_region.bytes + sizeof(Variable*);
  for (const Variable* variable = variables_in_block; variable; variable = variable->next_in_block)
    bytes += sizeof variable + variable->region.bytes;
  char *kept = static_cast<char*>(malloc(bytes)), *end = kept;
  if (!kept) fail(nowhere(), "the host has no memory left for shared memory");
  auto keep = [&](const void* data, size_t size) { end = static_cast<char*>(mempcpy(end, data, size)); };
  keep(dynamic_region.data, dynamic_region.bytes);
  for (const Variable* variable = variables_in_block;; variable = variable->next_in_block) {
    keep(&variable, sizeof variable);
    if (!variable) return kept;
    keep(variable->data, variable->region.bytes);
  }
}

void take_shared_back(void* kept) {
  poison_shared();
  const char* next = static_cast<char*>(kept);
  auto take = [&](void* data, size_t size) { memcpy(data, next, size), next += size; };
  take(dynamic_region.data, dynamic_region.bytes);
  for (Variable* variable; take(&variable, sizeof variable), variable;) {
    variable->use();
    take(variable->data, variable->region.bytes);
  }
  free(kept);
}

size_t static_shared_in_block() { return static_bytes_in_block; }

void check_shared() {
  for (const Variable* variable = variables_in_block; variable; variable = variable->next_in_block)
    if (const char* stray = variable->region.first_stray_write(8 * margin_bytes))
      fail_in(nullptr, variable->site,
              "illegal memory access: a write at byte %td of __shared__ %s, which has %zu bytes",
              stray - variable->region.data, variable->name, variable->region.bytes);
  check_dynamic_shared(margin_bytes);
}

void check_dynamic_shared(size_t reach) {
  if (const char* stray = dynamic_region.first_stray_write(reach))
    fail_in(nullptr, nowhere(), "illegal memory access: a write at byte %td of %zu bytes of dynamic shared memory",
            stray - dynamic_region.data, dynamic_region.bytes);
}

bool describe_shared(const void* address, char* text, size_t capacity) {
  const char* byte = static_cast<const char*>(address);
  for (const Variable* variable = variables; variable; variable = variable->next)
    if (variable->region.surrounds(address))
      return snprintf(text, capacity, "byte %td of __shared__ %s, which has %zu bytes", byte - variable->region.data,
                      variable->name, variable->region.bytes);
  return dynamic_region.surrounds(address) && snprintf(text, capacity, "byte %td of %zu bytes of dynamic shared memory",
                                                       byte - dynamic_region.data, dynamic_region.bytes);
}

}  // namespace warpwatch_emulator
