// The AMDGCN builtins that kernels call directly. They are macros so that clang does not take them for its own.
#pragma once
#include "warp.h"

namespace warpwatch_emulator {

template <class T>
T read_first_lane(T value, Site site = {}) {
  return reduce_lanes(converged, value, site, [](T first, T) { return first; });
}

inline void wave_barrier(Site site = {}) { warp_barrier(converged, site); }
inline unsigned wavefrontsize() { return warp_width; }

inline unsigned count_lanes_below(unsigned mask, unsigned sum, int first_lane) {
  int below = lane_id() - first_lane;
  return sum + __builtin_popcount(below <= 0 ? 0 : below >= 32 ? mask : mask & ((1u << below) - 1));
}

// The sum of the products of the bytes, each of which is signed or not.
template <class Sum>
Sum dot_of_bytes(bool is_a_signed, unsigned a, bool is_b_signed, unsigned b, Sum start, bool clamps) {
  long long sum = start;
  for (int i = 0; i < 4; ++i, a >>= 8, b >>= 8)
    sum += (is_a_signed ? int8_t(a) : uint8_t(a)) * (is_b_signed ? int8_t(b) : uint8_t(b));
  return clamps ? saturate<Sum, float>(double(sum)) : Sum(sum);
}

inline unsigned permute_bytes(unsigned high, unsigned low, unsigned selectors) {
  uint64_t bytes = uint64_t(high) << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) {
    unsigned which = selectors >> 8 * i & 255;
    bool is_ones = which > 12 || (which >= 8 && which < 12 && bytes >> (16 * (which - 8) + 15) & 1);
    result |= unsigned(which < 8 ? bytes >> 8 * which & 255 : is_ones * 255) << 8 * i;
  }
  return result;
}

}  // namespace warpwatch_emulator

inline unsigned __bitextract_u32(unsigned x, unsigned offset, unsigned width) {
  return x >> (offset & 31) & ((1u << (width & 31)) - 1);
}
inline uint64_t __bitextract_u64(uint64_t x, unsigned offset, unsigned width) {
  return x >> (offset & 63) & ((uint64_t(1) << (width & 63)) - 1);
}
inline unsigned __bitinsert_u32(unsigned x, unsigned field, unsigned offset, unsigned width) {
  unsigned mask = ((1u << (width & 31)) - 1) << (offset & 31);
  return (x & ~mask) | (field << (offset & 31) & mask);
}
inline long long __clock64() { return clock64(); }
inline long long __clock() { return clock64(); }

inline uint64_t __lanemask_eq() { return uint64_t(1) << __lane_id(); }
inline uint64_t __lanemask_lt(WARPWATCH_SITE) { return __ballot(true, site) & (__lanemask_eq() - 1); }
inline uint64_t __lanemask_gt(WARPWATCH_SITE) { return __ballot(true, site) & (~uint64_t(1) << __lane_id()); }

#define __ballot64 __ballot
#define __builtin_amdgcn_s_barrier() __syncthreads()
#define __builtin_amdgcn_wave_barrier() warpwatch_emulator::wave_barrier()
#define __builtin_amdgcn_fence(...) __threadfence()
#define __builtin_amdgcn_s_waitcnt(counts) __threadfence()
#define __builtin_amdgcn_sched_barrier(mask) ((void)0)
#define __builtin_amdgcn_sched_group_barrier(mask, size, id) ((void)0)
#define __builtin_amdgcn_s_setprio(priority) ((void)0)
#define __builtin_amdgcn_s_sleep(duration) __nanosleep(duration)
#define __builtin_amdgcn_wavefrontsize() warpwatch_emulator::wavefrontsize()
#define __builtin_amdgcn_read_exec() __ballot(true)
#define __builtin_amdgcn_ballot_w32(...) unsigned(__ballot(bool(__VA_ARGS__)))
#define __builtin_amdgcn_ballot_w64(...) __ballot(bool(__VA_ARGS__))
#define __builtin_amdgcn_readfirstlane(...) warpwatch_emulator::read_first_lane<int>(__VA_ARGS__)
#define __builtin_amdgcn_readlane(...) __shfl<int>(__VA_ARGS__)
#define __builtin_amdgcn_ds_bpermute(byte_address, ...) __shfl<int>(__VA_ARGS__, (byte_address) >> 2)
#define __builtin_amdgcn_mbcnt_lo(...) warpwatch_emulator::count_lanes_below(__VA_ARGS__, 0)
#define __builtin_amdgcn_mbcnt_hi(...) warpwatch_emulator::count_lanes_below(__VA_ARGS__, 32)
#define __builtin_amdgcn_rcpf(...) __frcp_rn(__VA_ARGS__)
#define __builtin_amdgcn_rsqf(...) rsqrtf(__VA_ARGS__)
#define __builtin_amdgcn_sqrtf(...) sqrtf(__VA_ARGS__)
#define __builtin_amdgcn_exp2f(...) exp2f(__VA_ARGS__)
#define __builtin_amdgcn_perm(...) warpwatch_emulator::permute_bytes(__VA_ARGS__)
#define __builtin_amdgcn_alignbit(high, low, shift) __funnelshift_r(low, high, shift)
#define __builtin_amdgcn_ubfe(...) __bitextract_u32(__VA_ARGS__)
#define __builtin_amdgcn_s_memtime() clock64()
#define __builtin_amdgcn_s_memrealtime() clock64()
#define __builtin_amdgcn_udot4(a, b, ...) warpwatch_emulator::dot_of_bytes<unsigned>(false, a, false, b, __VA_ARGS__)
#if WARPWATCH_EMULATED_MAJOR >= 11
#define __builtin_amdgcn_sudot4(...) warpwatch_emulator::dot_of_bytes<int>(__VA_ARGS__)
#else
#define __builtin_amdgcn_sdot4(a, b, ...) warpwatch_emulator::dot_of_bytes<int>(true, a, true, b, __VA_ARGS__)
#endif

#define __HIP_MEMORY_SCOPE_SINGLETHREAD 1
#define __HIP_MEMORY_SCOPE_WAVEFRONT 2
#define __HIP_MEMORY_SCOPE_WORKGROUP 3
#define __HIP_MEMORY_SCOPE_AGENT 4
#define __HIP_MEMORY_SCOPE_SYSTEM 5
#define __hip_atomic_load(address, order, scope) (warpwatch_emulator::poll(), __ldcv(address))
#define __hip_atomic_store(address, value, order, scope) ((void)atomicExch(address, value))
#define __hip_atomic_exchange(address, value, order, scope) atomicExch(address, value)
#define __hip_atomic_fetch_add(address, value, order, scope) atomicAdd(address, value)
#define __hip_atomic_fetch_min(address, value, order, scope) atomicMin(address, value)
#define __hip_atomic_fetch_max(address, value, order, scope) atomicMax(address, value)
#define __hip_atomic_fetch_and(address, value, order, scope) atomicAnd(address, value)
#define __hip_atomic_fetch_or(address, value, order, scope) atomicOr(address, value)
