// `program NAME...` runs those scenarios, and prints the name of each that ends. It needs no emulator.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define EXPECT(...) ((__VA_ARGS__) ? (void)0 : (printf("%s:%d: %s\n", __FILE__, __LINE__, #__VA_ARGS__), exit(2)))

struct Scenario {
  static inline Scenario* first;
  const char* name;
  void (*run)();
  Scenario* next;
  Scenario(const char* name, void (*run)()) : name(name), run(run), next(first) { first = this; }
};
#define SCENARIO(name) static void name(); static Scenario scenario_##name(#name, name); static void name()

constexpr int words = 4096;

template <class T = int>
T* zeros(size_t count = words) {
  T* memory;
  EXPECT(cudaMalloc(&memory, count * sizeof(T)) == cudaSuccess);
  cudaMemset(memory, 0, count * sizeof(T));
  return memory;
}

template <class T>
std::vector<T> fetched(const T* memory, size_t count = words) {
  std::vector<T> values(count);
  EXPECT(cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost) == cudaSuccess);
  return values;
}

// The kernel gets zeros in `out`, and `in[i] == i`. `holds` is a condition on the `out` that it leaves.
#define KERNEL(name, holds, ...)                                       \
  __global__ void name##_kernel(int* out, int* in);                    \
  SCENARIO(name) {                                                     \
    std::vector<int> counting(words);                                  \
    for (int i = 0; i < words; ++i) counting[i] = i;                   \
    int *result = zeros(), *in = zeros();                              \
    cudaMemcpy(in, counting.data(), words * 4, cudaMemcpyHostToDevice); \
    name##_kernel<<<__VA_ARGS__>>>(result, in);                        \
    std::vector<int> out = fetched(result);                            \
    EXPECT(holds);                                                     \
  }                                                                    \
  __global__ void name##_kernel(int* out, int* in)

int main(int count, char** arguments) {
  for (int i = 1; i < count; ++i)
    for (Scenario* scenario = Scenario::first; scenario; scenario = scenario->next) {
      if (strcmp(arguments[i], scenario->name)) continue;
      scenario->run();
      EXPECT(cudaGetLastError() == cudaSuccess);
      puts(scenario->name);
    }
}
