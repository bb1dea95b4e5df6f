// `program NAME` runs one scenario, and `program all` every one that is not meant to stop.
// Each that passes prints its name.
#pragma once

#define EXPECT(...) \
  ((__VA_ARGS__) ? (void)0 : (printf("%s:%d: thread %u: %s\n", __FILE__, __LINE__, threadIdx.x, #__VA_ARGS__), exit(1)))

struct Scenario {
  static inline Scenario* first;
  const char* name;
  void (*run)();
  Scenario* next;
  Scenario(const char* name, void (*run)()) : name(name), run(run), next(first) { first = this; }
};
#define SCENARIO(name) static void name(); static Scenario scenario_##name(#name, name); static void name()
#define KERNEL_SCENARIO(name, ...)               \
  __global__ void name##_kernel();               \
  SCENARIO(name) { name##_kernel<<<__VA_ARGS__>>>(); } \
  __global__ void name##_kernel()

template <class T>
T* zeros(size_t count) {
  T* memory;
  cudaMalloc(&memory, count * sizeof(T));
  cudaMemset(memory, 0, count * sizeof(T));
  return memory;
}

int main(int, char** arguments) {
  for (Scenario* scenario = Scenario::first; scenario; scenario = scenario->next) {
    bool is_among_all = !strcmp(arguments[1], "all") && strncmp(scenario->name, "stops", 5);
    if (!is_among_all && strcmp(arguments[1], scenario->name)) continue;
    scenario->run();
    EXPECT(cudaGetLastError() == cudaSuccess);
    puts(scenario->name);
  }
}
