// Threads take turns, so a plain read and write is atomic. An atomic that changes nothing may be polling a lock or a
// flag, so it lets other threads run.
#pragma once
#include "warp.h"

namespace warpwatch_emulator {

template <class T>
T store_atomically(T* address, T value, bool may_be_polling, Site site) {
  T old = *address;
  *address = value;
  if (__builtin_memcmp(&old, &value, sizeof(T))) idle_spins = 0;
  else if (may_be_polling) spin(site);
  return old;
}

template <class T> constexpr bool is_integer_zero(T value) {
  if constexpr (std::is_integral_v<T>) return value == 0;
  else return false;
}

template <class T> T atomic_sum(T a, T b) { return a + b; }
inline float2 atomic_sum(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }
inline float4 atomic_sum(float4 a, float4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }

}  // namespace warpwatch_emulator

// Templates, so that a project's own overload for a type, written for older GPUs, wins without a clash.
#define WARPWATCH_ATOMIC_IN_SCOPE(name, formula, may_be_polling)                    \
  template <class T>                                                                \
  T name(T* address, warpwatch_emulator::Same<T> value, WARPWATCH_SITE) {           \
    [[maybe_unused]] T old = *address;                                              \
    return warpwatch_emulator::store_atomically<T>(address, formula, may_be_polling, site); \
  }
#define WARPWATCH_ATOMIC(name, formula, may_be_polling)            \
  WARPWATCH_ATOMIC_IN_SCOPE(name, formula, may_be_polling)         \
  WARPWATCH_ATOMIC_IN_SCOPE(name##_block, formula, may_be_polling) \
  WARPWATCH_ATOMIC_IN_SCOPE(name##_system, formula, may_be_polling)

WARPWATCH_ATOMIC(atomicAdd, warpwatch_emulator::atomic_sum(old, value), warpwatch_emulator::is_integer_zero(value))
WARPWATCH_ATOMIC(atomicSub, old - value, false)
WARPWATCH_ATOMIC(atomicExch, value, true)
WARPWATCH_ATOMIC(atomicMin, value < old ? value : old, false)
WARPWATCH_ATOMIC(atomicMax, old < value ? value : old, value == 0)
WARPWATCH_ATOMIC(atomicInc, old >= value ? 0 : old + 1, false)
WARPWATCH_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1, false)
WARPWATCH_ATOMIC(atomicAnd, old & value, false)
WARPWATCH_ATOMIC(atomicOr, old | value, true)
WARPWATCH_ATOMIC(atomicXor, old ^ value, false)
#if WARPWATCH_EMULATED_AMD
WARPWATCH_ATOMIC_IN_SCOPE(unsafeAtomicAdd, old + value, false)
WARPWATCH_ATOMIC_IN_SCOPE(safeAtomicAdd, old + value, false)
WARPWATCH_ATOMIC_IN_SCOPE(atomicAddNoRet, old + value, false)
WARPWATCH_ATOMIC_IN_SCOPE(unsafeAtomicMin, value < old ? value : old, false)
WARPWATCH_ATOMIC_IN_SCOPE(unsafeAtomicMax, old < value ? value : old, false)
#endif

#define WARPWATCH_COMPARE_AND_SWAP(name)                                                                           \
  template <class T>                                                                                               \
  T name(T* address, warpwatch_emulator::Same<T> expected, warpwatch_emulator::Same<T> value, WARPWATCH_SITE) {    \
    bool matches = !__builtin_memcmp(address, &expected, sizeof(T));                                               \
    return warpwatch_emulator::store_atomically<T>(address, matches ? value : *address, true, site);               \
  }
WARPWATCH_COMPARE_AND_SWAP(atomicCAS)
WARPWATCH_COMPARE_AND_SWAP(atomicCAS_block)
WARPWATCH_COMPARE_AND_SWAP(atomicCAS_system)
