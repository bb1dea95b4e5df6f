// Each scenario is right only if the 64 lanes of a wave run in lockstep.
#include <hip/hip_runtime.h>

#include "scenario.h"

__device__ void tail(volatile int* part, int t) {
  if (t < 32) {
    part[t] += part[t + 32];
    for (int gap = 16; gap; gap /= 2) part[t] = part[t] + part[t + gap];
  }
}
KERNEL_SCENARIO(a_volatile_sum_in_a_helper, 2, 128) {
  __shared__ int storage[128];
  storage[threadIdx.x] = threadIdx.x;
  __syncthreads();
  tail(storage + threadIdx.x / 64 * 64, threadIdx.x % 64);
  EXPECT(storage[threadIdx.x / 64 * 64] == (threadIdx.x < 64 ? 2016 : 6112));
}

KERNEL_SCENARIO(a_scan_and_a_rotation_without_volatile, 1, 64) {
  __shared__ int sums[64];
  __shared__ float4 wide[64];
  int t = threadIdx.x;
  sums[t] = 1;
  for (int gap = 1; gap < 64; gap *= 2)
    if (t >= gap) sums[t] += sums[t - gap];
  EXPECT(sums[63 - t] == 64 - t);
  wide[t] = float4(t), wide[t] = wide[(t + 1) % 64];
  EXPECT(wide[t].w == (t + 1) % 64);
}

KERNEL_SCENARIO(one_lane_tells_the_others, 1, 64) {
  __shared__ int told, count;
  for (int turn = 0; turn < 64; turn += 9) {
    if (int(threadIdx.x) == turn) told = turn, count = 0;
    atomicAdd(&count, 1);
    EXPECT(told == turn && count == 64);
  }
}

KERNEL_SCENARIO(the_later_write_stays, 1, 64) {
  __shared__ int marks[64];
  marks[threadIdx.x] = 0;
  if (threadIdx.x == 20) marks[5] = marks[40] = 1;
  __syncthreads();
  EXPECT(marks[5] && marks[40]);
}

template <class T> struct Dynamic { __device__ operator T*() { extern __shared__ int words[]; return (T*)words; } };
struct View {
  float* data;
  __device__ void put(int i, float value) { data[i] = value; }
  __device__ float get(int i) const { return data[i]; }
  __device__ float& operator()(int i) { return data[i]; }
};
KERNEL_SCENARIO(through_pointers_objects_and_lambdas, 1, 64, 512) {
  float* memory = Dynamic<float>();
  int t = threadIdx.x;
  *(memory + t) = t;
  EXPECT(reinterpret_cast<float2*>(memory)[t / 2].y == (t | 1));
  View view{memory};
  view.put(t, 2 * t);
  EXPECT(view.get(t ^ 1) == 2 * (t ^ 1));
  view(t) = 3 * t;
  auto across = [&](int lane) { return memory[63 - lane]; };
  EXPECT(across(t) == 3 * (63 - t));
  float& own = memory[t];
  own = 4 * t;
  EXPECT(((float*)memory)[t ^ 2] == 4 * (t ^ 2));
}

__global__ void reverse(int* values) { values[threadIdx.x] = values[63 - threadIdx.x]; }
struct Arguments { int *counter, *seen; };
__global__ void claim(Arguments given) {
  given.seen[threadIdx.x] = *given.counter;
  if (threadIdx.x == 30) *given.counter += 64;
}
SCENARIO(in_global_memory) {
  int *values = zeros<int>(64), *counter = zeros<int>(1);
  for (int i = 0; i < 64; ++i) values[i] = i;
  reverse<<<1, 64>>>(values);
  for (int i = 0; i < 64; ++i) EXPECT(values[i] == 63 - i);
  claim<<<1, 64>>>({counter, values});
  for (int i = 0; i < 64; ++i) EXPECT(values[i] == 0);
}

KERNEL_SCENARIO(lanes_take_a_lock_in_turn, 1, 128) {
  __shared__ int lock, totals[2];
  if (!threadIdx.x) lock = totals[0] = totals[1] = 0;
  __syncthreads();
  for (bool done = false; !done;)
    if (atomicCAS(&lock, 0, 1) == 0) {
      totals[0] = totals[1] + 1;
      totals[1] = totals[0];
      done = atomicExch(&lock, 0);
    }
  __syncthreads();
  EXPECT(totals[1] == 128);
}

struct Count { int lanes; __device__ Count() { lanes = __popcll(__ballot(true)); } };
KERNEL_SCENARIO(a_vote_in_a_constructor_still_waits_for_every_lane, 1, 64) {
  __shared__ int slots[64];
  slots[threadIdx.x] = 1;
  if (threadIdx.x < 8) EXPECT(slots[63]);
  Count count;
  EXPECT(count.lanes == 64);
}

struct Tally {
  int count;
  __device__ int take(bool adds) {
    if (adds) count += 1;
    return count;
  }
};
KERNEL_SCENARIO(through_references_and_members, 1, 64) {
  __shared__ int row[4];
  __shared__ Tally tally;
  for (auto& element : row)
    if (threadIdx.x == 9) element = tally.count = 5;
  int element = row[3];
  EXPECT(element == 5);
  EXPECT(tally.take(threadIdx.x == 40) == 6);
}

struct Reverse {
  int* values;
  __device__ void operator()(int t) { values[t] = t, values[t] = values[63 - t]; }
};
template <class Function> __global__ void for_each_lane(Function function) { function(threadIdx.x); }
SCENARIO(in_a_functor) {
  int* values = zeros<int>(64);
  for_each_lane<<<1, 64>>>(Reverse{values});
  EXPECT(values[0] == 63 && values[63] == 0);
}

struct Row {
  int* cells;
  __device__ int size(int t) { return cells[t] = t, cells[63 - t]; }
};
struct Shape { static __device__ constexpr int size(int rows) { return 64 * rows; } };
KERNEL_SCENARIO(meetings_fit_into_any_statement, 1, 64) {
  __shared__ int cells[64], *links[64];
  int t = threadIdx.x, turns = 2;
  constexpr int lanes = Shape::size(1);
  EXPECT(Row{cells}.size(t) == lanes - 1 - t);
  links[t] = cells, links[t ^ 1] = 0;
  EXPECT(!links[t]);
  switch (turns) {
    case 1:
      do {
        cells[t] = cells[t ^ 1];
        [[fallthrough]];
        case 2: cells[t] = cells[t ^ 2];
      } while (--turns);
  }
  EXPECT(cells[t] == (t ^ 1));
  if (t < 64) [[likely]] { cells[t] = t; } else { cells[t] = 0; }
  int across = cells[63 - t];
  EXPECT(across == 63 - t);
}
