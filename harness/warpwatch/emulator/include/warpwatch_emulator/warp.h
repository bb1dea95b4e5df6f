// Barriers, shuffles and votes.
#pragma once
#include "language.h"

#define WARPWATCH_SITE warpwatch_emulator::Site site = warpwatch_emulator::Site()

namespace warpwatch_emulator {

using LaneMask = std::conditional_t<WARPWATCH_EMULATED_AMD, unsigned long long, unsigned>;
constexpr Group converged{~Lanes(0), false};

#if WARPWATCH_EMULATED_AMD
// HIP takes a mask only as a 64-bit integer, even where a wave has 32 lanes.
struct WaveMask {
  template <class T> static constexpr bool is_wide = std::is_integral_v<T> && sizeof(T) == 8;
  template <class T, std::enable_if_t<is_wide<T>, int> = 0> constexpr WaveMask(T mask) : lanes(mask) {}
  template <class T, std::enable_if_t<std::is_scalar_v<T> && !is_wide<T>, int> = 0> WaveMask(T) = delete;
  constexpr operator Lanes() const { return lanes; }
  Lanes lanes;
};
using MaskArgument = WaveMask;
#else
using MaskArgument = LaneMask;
#endif

// HIP asserts that a mask names just the lanes that are running. CUDA lets it name lanes that have returned.
#if WARPWATCH_EMULATED_AMD && !defined(NDEBUG)
constexpr Group masked(Lanes mask) { return {mask, true, true}; }
#else
constexpr Group masked(Lanes mask) { return {mask, true}; }
#endif

enum class Shuffle { index, up, down, butterfly };

inline int source_lane(Shuffle kind, int operand, int width, Site site) {
  if (width < 1 || width > warp_width || (width & (width - 1)))
    fail(site, "a shuffle's width is %d, but must be a power of two up to the %d lanes of a warp", width, warp_width);
  int lane = lane_id(), first = lane & -width;
  if (!WARPWATCH_EMULATED_AMD) operand &= 31;  // NVIDIA's instruction reads five bits; HIP does plain arithmetic.
  switch (kind) {
    case Shuffle::index: return first + (operand & (width - 1));
    case Shuffle::up: return unsigned(operand) <= unsigned(lane - first) ? lane - operand : lane;
    case Shuffle::down: return unsigned(operand) < unsigned(first + width - lane) ? lane + operand : lane;
    default: return (lane ^ operand) < first + width ? lane ^ operand : lane;
  }
}

// Integers narrower than int are promoted, as the vendors' overloads promote them.
// Wider types than 8 bytes are left to a project's own overloads.
template <class T, class = std::enable_if_t<sizeof(T) <= sizeof(Bits)>>
using Shuffled = std::conditional_t<std::is_integral_v<T> && sizeof(T) < sizeof(int), int, T>;

template <class T>
T shuffle_value(Group group, T value, int source, Site site) {
  return reinterpret<T>(shuffle(group, reinterpret<Bits>(value), source, site));
}

template <class T, class Combine>
T reduce_lanes(Group group, T value, Site site, Combine combine) {
  Bits values[warp_width];
  Lanes rest = gather(group, reinterpret<Bits>(value), values, site);
  T result = reinterpret<T>(values[__builtin_ctzll(rest)]);
  while (rest &= rest - 1) result = combine(result, reinterpret<T>(values[__builtin_ctzll(rest)]));
  return result;
}

inline bool is_unanimous(Vote ballot) { return ballot.agreed == ballot.active; }

}  // namespace warpwatch_emulator

inline void __syncthreads(WARPWATCH_SITE) { block_barrier(false, site); }
inline int __syncthreads_count(int predicate, WARPWATCH_SITE) { return block_barrier(predicate, site).agreed; }
inline int __syncthreads_or(int predicate, WARPWATCH_SITE) { return block_barrier(predicate, site).agreed != 0; }
inline int __syncthreads_and(int predicate, WARPWATCH_SITE) { return block_barrier(!predicate, site).agreed == 0; }

inline void __threadfence_block() { __asm__ volatile("" ::: "memory"); }
inline void __threadfence() { __threadfence_block(); }
inline void __threadfence_system() { __threadfence_block(); }
inline void __nanosleep(unsigned, WARPWATCH_SITE) { spin(site); }
inline unsigned __lane_id() { return warpwatch_emulator::lane_id(); }

#define WARPWATCH_SHUFFLE(name, kind)                                                                     \
  namespace warpwatch_emulator::synced {                                                                  \
  template <class T, class R = Shuffled<T>>                                                               \
  R name##_sync(MaskArgument mask, T value, int operand, int width = warp_width, WARPWATCH_SITE) {        \
    return shuffle_value<R>(masked(mask), value, source_lane(Shuffle::kind, operand, width, site), site); \
  }                                                                                                       \
  }                                                                                                       \
  template <class T, class R = warpwatch_emulator::Shuffled<T>>                                           \
  R name(T value, int operand, int width = warpwatch_emulator::warp_width, WARPWATCH_SITE) {              \
    int source = source_lane(warpwatch_emulator::Shuffle::kind, operand, width, site);                    \
    return warpwatch_emulator::shuffle_value<R>(warpwatch_emulator::converged, value, source, site);      \
  }
WARPWATCH_SHUFFLE(__shfl, index)
WARPWATCH_SHUFFLE(__shfl_up, up)
WARPWATCH_SHUFFLE(__shfl_down, down)
WARPWATCH_SHUFFLE(__shfl_xor, butterfly)

namespace warpwatch_emulator::votes {

inline LaneMask __ballot(int predicate, WARPWATCH_SITE) { return LaneMask(vote(converged, predicate, site).agreed); }
inline int __any(int predicate, WARPWATCH_SITE) { return vote(converged, predicate, site).agreed != 0; }
inline int __all(int predicate, WARPWATCH_SITE) { return is_unanimous(vote(converged, predicate, site)); }

}  // namespace warpwatch_emulator::votes
using namespace warpwatch_emulator::votes;

// Not every release of HIP has these. warp_sync_names.h makes them global where it does.
namespace warpwatch_emulator::synced {

inline void __syncwarp(MaskArgument mask, WARPWATCH_SITE) { warp_barrier(masked(mask), site); }
// Without a mask, HIP's is a wave barrier for whichever lanes are active; CUDA's waits for the whole warp.
// It is a template, as __activemask is, so that a project's own function of this name comes first.
template <class = void>
void __syncwarp(WARPWATCH_SITE) { warp_barrier({~0ull, !WARPWATCH_EMULATED_AMD}, site); }

template <class = void>
LaneMask __activemask(WARPWATCH_SITE) { return LaneMask(vote(converged, true, site).active); }

inline LaneMask __ballot_sync(MaskArgument mask, int predicate, WARPWATCH_SITE) {
  return LaneMask(vote(masked(mask), predicate, site).agreed);
}
inline int __any_sync(MaskArgument mask, int predicate, WARPWATCH_SITE) {
  return __ballot_sync(mask, predicate, site) != 0;
}
inline int __all_sync(MaskArgument mask, int predicate, WARPWATCH_SITE) {
  return __ballot_sync(mask, !predicate, site) == 0;
}

template <class T>
LaneMask __match_any(T value, WARPWATCH_SITE) {
  return LaneMask(match(converged, reinterpret<Bits>(value), site).agreed);
}
template <class T>
LaneMask __match_any_sync(MaskArgument mask, T value, WARPWATCH_SITE) {
  return LaneMask(match(masked(mask), reinterpret<Bits>(value), site).agreed);
}
template <class T>
LaneMask __match_all(T value, int* all_equal, WARPWATCH_SITE) {
  Vote equal = match(converged, reinterpret<Bits>(value), site);
  return (*all_equal = is_unanimous(equal)) ? LaneMask(equal.active) : 0;
}
template <class T>
LaneMask __match_all_sync(MaskArgument mask, T value, int* all_equal, WARPWATCH_SITE) {
  return (*all_equal = is_unanimous(match(masked(mask), reinterpret<Bits>(value), site))) ? LaneMask(mask) : 0;
}

#if WARPWATCH_EMULATED_MAJOR >= 8
#define WARPWATCH_REDUCE(name, formula)                                               \
  template <class T>                                                                  \
  T __reduce_##name##_sync(MaskArgument mask, T value, WARPWATCH_SITE) {              \
    return reduce_lanes(masked(mask), value, site, [](T a, T b) { return formula; }); \
  }
WARPWATCH_REDUCE(add, a + b)
WARPWATCH_REDUCE(min, b < a ? b : a)
WARPWATCH_REDUCE(max, a < b ? b : a)
WARPWATCH_REDUCE(and, a & b)
WARPWATCH_REDUCE(or, a | b)
WARPWATCH_REDUCE(xor, a ^ b)
#endif

}  // namespace warpwatch_emulator::synced
