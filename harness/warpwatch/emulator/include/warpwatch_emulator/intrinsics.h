// Bit tricks, conversions, cache hints and clocks.
#pragma once
#include "math.h"

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned long long __brevll(unsigned long long x) {
  unsigned long long reversed = 0;
  for (int i = 0; i < 64; ++i) reversed = reversed << 1 | (x >> i & 1);
  return reversed;
}
inline unsigned __brev(unsigned x) { return unsigned(__brevll(x) >> 32); }
inline int __mulhi(int a, int b) { return int((long long)a * b >> 32); }
inline unsigned __umulhi(unsigned a, unsigned b) { return unsigned((unsigned long long)a * b >> 32); }
inline long long __mul64hi(long long a, long long b) { return (long long)((__int128_t)a * b >> 64); }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (__uint128_t)a * b >> 64; }
inline int __mul24(int a, int b) { return int((long long)(int(unsigned(a) << 8) >> 8) * (int(unsigned(b) << 8) >> 8)); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xFFFFFF) * (b & 0xFFFFFF); }
inline unsigned __sad(int a, int b, unsigned c) { return (a > b ? unsigned(a) - b : unsigned(b) - a) + c; }
inline unsigned __usad(unsigned a, unsigned b, unsigned c) { return (a > b ? a - b : b - a) + c; }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return unsigned((uint64_t(high) << 32 | low) << (shift & 31) >> 32);
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return unsigned((uint64_t(high) << 32 | low) >> (shift & 31));
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; ++i)
    result |= unsigned((uint64_t(high) << 32 | low) >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
  return result;
}
// A template, so that two floats still go to the __hadd of half.
template <class A, class B, class = std::enable_if_t<std::is_integral_v<A> && std::is_integral_v<B>>>
int __hadd(A a, B b) { return int(((long long)int(a) + int(b)) >> 1); }
inline int __rhadd(int a, int b) { return int(((long long)a + b + 1) >> 1); }
inline unsigned __uhadd(unsigned a, unsigned b) { return unsigned((uint64_t(a) + b) >> 1); }
inline unsigned __urhadd(unsigned a, unsigned b) { return unsigned((uint64_t(a) + b + 1) >> 1); }
inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return shift < 32 ? __funnelshift_l(low, high, shift) : low;
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return shift < 32 ? __funnelshift_r(low, high, shift) : high;
}
#if !WARPWATCH_EMULATED_AMD
inline int __dp4a(int a, int b, int sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += int8_t(a >> shift) * int8_t(b >> shift);
  return sum;
}
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += (a >> shift & 255) * (b >> shift & 255);
  return sum;
}
#endif

#define WARPWATCH_REINTERPRET(name, To, From) \
  inline To name(From x) { To to; __builtin_memcpy(&to, &x, sizeof to); return to; }
WARPWATCH_REINTERPRET(__float_as_int, int, float)
WARPWATCH_REINTERPRET(__float_as_uint, unsigned, float)
WARPWATCH_REINTERPRET(__int_as_float, float, int)
WARPWATCH_REINTERPRET(__uint_as_float, float, unsigned)
WARPWATCH_REINTERPRET(__double_as_longlong, long long, double)
WARPWATCH_REINTERPRET(__longlong_as_double, double, long long)
inline int __double2hiint(double x) { return int(__double_as_longlong(x) >> 32); }
inline int __double2loint(double x) { return int(__double_as_longlong(x)); }
inline double __hiloint2double(int high, int low) { return __longlong_as_double(uint64_t(high) << 32 | unsigned(low)); }

namespace warpwatch_emulator {
// A GPU's conversions to integers saturate. NaN gives zero, or on NVIDIA's the top bit where either side has 64 bits.
template <class Integer, class From>
Integer saturate(double whole) {
  using Limits = std::numeric_limits<Integer>;
  constexpr bool gives_top_bit = !WARPWATCH_EMULATED_AMD && (sizeof(From) == 8 || sizeof(Integer) == 8);
  if (whole != whole) return Integer(Bits(gives_top_bit) << (8 * sizeof(Integer) - 1));
  return whole <= double(Limits::min())   ? Limits::min()
         : whole >= double(Limits::max()) ? Limits::max()
                                          : Integer(whole);
}
}  // namespace warpwatch_emulator

// Templates, so that the compiler spends no time on the many that a file does not use.
#define WARPWATCH_TO_INTEGER(name, From, To)                                                                   \
  template <class R = To> R name##_rn(From x) { return warpwatch_emulator::saturate<R, From>(nearbyint(double(x))); } \
  template <class R = To> R name##_rz(From x) { return warpwatch_emulator::saturate<R, From>(trunc(double(x))); }     \
  template <class R = To> R name##_rd(From x) { return warpwatch_emulator::saturate<R, From>(floor(double(x))); }     \
  template <class R = To> R name##_ru(From x) { return warpwatch_emulator::saturate<R, From>(ceil(double(x))); }
#define WARPWATCH_TO_FLOAT_IN_MODE(name, From, To, mode)                                              \
  template <class R = To> R name(From x) {                                                            \
    return warpwatch_emulator::rounded<R, From>(mode, x, 0, 0, [](From a, From, From) { return R(a); }); \
  }
#define WARPWATCH_TO_FLOAT(name, From, To)                       \
  inline To name##_rn(From x) { return To(x); }                  \
  WARPWATCH_TO_FLOAT_IN_MODE(name##_rz, From, To, FE_TOWARDZERO) \
  WARPWATCH_TO_FLOAT_IN_MODE(name##_rd, From, To, FE_DOWNWARD)   \
  WARPWATCH_TO_FLOAT_IN_MODE(name##_ru, From, To, FE_UPWARD)
#define WARPWATCH_INTEGER_CONVERSIONS(short_name, Integer)     \
  WARPWATCH_TO_INTEGER(__float2##short_name, float, Integer)   \
  WARPWATCH_TO_INTEGER(__double2##short_name, double, Integer) \
  WARPWATCH_TO_FLOAT(__##short_name##2float, Integer, float)   \
  WARPWATCH_TO_FLOAT(__##short_name##2double, Integer, double)
WARPWATCH_INTEGER_CONVERSIONS(int, int)
WARPWATCH_INTEGER_CONVERSIONS(uint, unsigned)
WARPWATCH_INTEGER_CONVERSIONS(ll, long long)
WARPWATCH_INTEGER_CONVERSIONS(ull, unsigned long long)
WARPWATCH_TO_FLOAT(__double2float, double, float)

#define WARPWATCH_LOAD(name) template <class T> T name(const T* address) { return *address; }
#define WARPWATCH_STORE(name)                                \
  template <class T>                                         \
  void name(T* address, warpwatch_emulator::Same<T> value) { \
    *address = value;                                        \
  }
WARPWATCH_LOAD(__ldg) WARPWATCH_LOAD(__ldca) WARPWATCH_LOAD(__ldcg) WARPWATCH_LOAD(__ldcs) WARPWATCH_LOAD(__ldlu)
WARPWATCH_LOAD(__ldcv) WARPWATCH_STORE(__stwb) WARPWATCH_STORE(__stcg) WARPWATCH_STORE(__stcs) WARPWATCH_STORE(__stwt)

#ifndef __clang__
#define __builtin_assume(condition) ((void)0)
#define __builtin_nontemporal_load(address) (*(address))
#define __builtin_nontemporal_store(value, address) ((void)(*(address) = (value)))
#endif

// One tick is a nanosecond of the host's time.
inline long long clock64() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}
inline long long wall_clock64() { return clock64(); }

[[noreturn]] inline void __trap(warpwatch_emulator::Site site = {}) {
  warpwatch_emulator::fail(site, "__trap() was called");
}
