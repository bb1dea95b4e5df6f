// Code to which the host's own compiler would give another answer than a GPU. A scenario whose name starts with
// `stops` must end with the words of its comment.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include "scenario.h"

#ifdef __HIP_PLATFORM_AMD__
constexpr bool amd = true;
#else
constexpr bool amd = false;
#endif

__constant__ float gain, table[4] = {1, 2, 3, 4};
__device__ float* stored_pointer;
namespace inner { static __device__ __align__(16) struct Range { int low, high; } range; }
float only_on_the_host;
cudaError_t through_void(const void* symbol, float value, size_t offset = 0) { return cudaMemcpyToSymbol(symbol, &value, 4, offset); }
template <class T> cudaError_t by_value(T symbol, float value) { return hipMemcpyToSymbol(HIP_SYMBOL(symbol), &value, 4); }
template <class T> cudaError_t by_reference(const T& symbol, const void* value) { return cudaMemcpyToSymbol(symbol, value, sizeof(T)); }

SCENARIO(a_symbol_is_known_by_its_address) {
  static const void* kept = &gain;
  float value = 4, *pointer = &value;
  EXPECT(!through_void(&gain, 1) && gain == 1 && !by_value(&gain, 2) && gain == 2 && !by_value(table, 9) && table[0] == 9);
  EXPECT(!cudaMemcpyToSymbolAsync(kept, &value, 4) && gain == 4 && kept == &gain && !cudaMemcpyFromSymbol(&value, &table, 4, 8) && value == 3);
  EXPECT(!by_reference(stored_pointer, &pointer) && stored_pointer == &value);
  size_t bytes;
  void* address;
  const void* range = &inner::range;
  EXPECT(!cudaGetSymbolSize(&bytes, (const void*)table) && bytes == 16 && !cudaGetSymbolAddress(&address, range) && address == range);
  EXPECT(through_void(table, 1, 16) == cudaErrorInvalidValue && through_void(&value, 1) == cudaErrorInvalidSymbol);
  EXPECT(by_reference(only_on_the_host, &value) == cudaErrorInvalidSymbol && cudaGetLastError());
}

__device__ volatile float huge = 1e20f, negative = -3, not_a_number = NAN;
typedef unsigned Index;
template <class T, class F> __device__ T cast_to(F value) { return (T)value; }
__host__ __device__ int on_either_side(float value) { return (int)value; }

KERNEL_SCENARIO(floats_are_clamped_to_an_integers_range, 1, 1) {
  float values[] = {huge, negative};
  EXPECT((int)huge == INT_MAX && int(-huge) == INT_MIN && static_cast<unsigned>(huge) == UINT_MAX && (Index)values[1] == 0);
  EXPECT((int)not_a_number == 0 && (uint32_t)(negative * 2) == 0 && (int)fabsf(-huge) - 1 == INT_MAX - 1 && (int)-*values == INT_MIN);
  EXPECT(cast_to<int>(double(huge)) == INT_MAX && cast_to<float>(2.5) == 2.5f && (int)half(huge) == INT_MAX && on_either_side(huge) == INT_MAX);
  const int bin = huge * 2, next = 1, direct(huge), local(values[0]);
  EXPECT(bin == INT_MAX && direct == bin && local == bin && next == 1 && (short)huge == -1 && (unsigned short)negative == 0 && (unsigned char)negative == (amd ? 253 : 0));
  EXPECT((int)(double)not_a_number == (amd ? 0 : INT_MIN) && __double2int_rn(not_a_number) == (amd ? 0 : INT_MIN));
  if (!amd) EXPECT((long long)huge == LLONG_MAX && (size_t)negative == 0 && (long long)not_a_number == LLONG_MIN);
  unsigned char narrow;
  narrow = negative * -100;  // The host and a GPU agree on this one.
  EXPECT(narrow == 44 && (int)2147483520.f == 2147483520 && (int)-2147483648.5 == INT_MIN && sizeof(int) * 2 == 8);
}
__device__ unsigned returned(float value) {
  auto unchanged = [&] { return value; };
  if (unchanged() != value) return 1;
  return value;
}
KERNEL_SCENARIO(so_are_assigned_and_returned_ones, 1, 1) {
  int plain, row[2][2], *pointer = row[0];
  Index index;
  plain = huge;
  if (plain) row[1][0] = -huge; else *pointer = 0;
  *pointer = not_a_number;
  index = negative;
  EXPECT(plain == INT_MAX && row[1][0] == INT_MIN && row[0][0] == 0 && index == 0 && returned(huge) == UINT_MAX);
  {
    auto [plain, other] = float2{0, 0};
    plain = 1.5f;
    EXPECT(plain == 1.5f && other == 0);
  }
}
SCENARIO(host_code_keeps_its_own_conversions) {
#ifdef __x86_64__
  int implicit;
  implicit = huge;
  EXPECT(on_either_side(huge) == INT_MIN && implicit == INT_MIN);
#endif
}
KERNEL_SCENARIO(stops_at_a_conversion_that_the_text_does_not_show, 1, 1) {
  volatile struct { int member; } stored{};
  stored.member = huge;  // 1e+20 does not fit a signed integer of 32 bits
  EXPECT(stored.member == INT_MAX);
}

__device__ volatile int thirty_two = 32;
template <class T> struct Box { T value; };
KERNEL_SCENARIO(shifts_beyond_the_width, 1, 1) {
  Box<Box<int>> count{{thirty_two}};
  int n = count.value.value;
  volatile long long results[] = {(1u << n) - 1, -8 >> (n + 1), 1ll << n};
  EXPECT(results[0] == (amd ? 0 : UINT_MAX) && results[1] == (amd ? -4 : -1) && results[2] == 0x100000000);
  volatile int words[] = {5, -8};
  words[0] <<= n;
  if (n) words[1] >>= n + 1;
  EXPECT(words[0] == (amd ? 5 : 0) && words[1] == (amd ? -4 : -1));
  struct { unsigned field : 3; } packed{1};
  EXPECT((packed.field << (n - 31)) - 3 < 0 && ((packed.field) >> (n - 32)) - 3 < 0);  // A narrow field becomes an int.
}

struct Plain { float a, b; };
struct Preset { float a = 1; };
__device__ int set_later(int* value) { return *value = 7; }
KERNEL_SCENARIO(local_variables_start_as_poison, 1, 2) {
  for (int turn = 0; turn < 2; ++turn) {
    float row[3], grid[2][2], sum, given = 1;
    double2 pair;
    Plain plain[2];
    Preset preset;
    half small;
    int index, early, late = set_later(&early);
    EXPECT(isnan(row[2]) && isnan(grid[1][1]) && isnan(sum) && isnan(pair.y) && isnan(plain[1].b) && __hisnan(small) && index == -1);
    EXPECT(given == 1 && preset.a == 1 && early == late);
    row[2] = sum = 0;
  }
}

#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define SIDE 'd'
#else
#define SIDE 'h'
#endif
template <class T> __host__ __device__ T side() { return SIDE; }
struct Sided { __host__ __device__ char side() const { return SIDE; } };
template <class Function> __global__ void call(char* out, Function function) { out[0] = side<char>(), out[1] = Sided().side(), out[2] = function(); }
SCENARIO(each_side_takes_its_own_branch) {
  char* out = zeros<char>(4);
  auto closure = [] __host__ __device__() { return SIDE; };
  call<<<1, 1>>>(out, closure);
  EXPECT(!strcmp(out, "ddd") && side<int>() == 'h' && Sided().side() == 'h' && closure() == 'h' && SIDE == 'h');
}
