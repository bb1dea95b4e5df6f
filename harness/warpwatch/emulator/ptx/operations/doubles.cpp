// Instructions on f64. No wider type is at hand, so the host's own rounding is switched.
#include <fenv.h>

#include "rounding.h"

namespace warpwatch_ptx {
namespace {

// The volatile values keep the work between the two switches.
template <class Work>
f64 with_rounding(u32 how, f64 first, Work work) {
  constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  volatile f64 value = first;
  fesetround(modes[how & rounding_bits]);
  value = work(value);
  fesetround(FE_TONEAREST);
  return limit_if_asked(value, how);
}

f64 upper_word(f64 value) {
  u64 bits = BITS64(value);
  return FLOAT64(bits & (bits << 1 >> 53 ? 0xFFFFFFFF00000000 : 0x8000000000000000));
}

f64 coarse(f64 result) { return result == result ? upper_word(result) : FLOAT64(u64(canonical_nan) << 32); }

}  // namespace

f64 f64_add(f64 a, f64 b, u32 how) { return with_rounding(how, a, [=](f64 x) { return x + b; }); }
f64 f64_sub(f64 a, f64 b, u32 how) { return with_rounding(how, a, [=](f64 x) { return x - b; }); }
f64 f64_mul(f64 a, f64 b, u32 how) { return with_rounding(how, a, [=](f64 x) { return x * b; }); }
f64 f64_div(f64 a, f64 b, u32 how) { return with_rounding(how, a, [=](f64 x) { return x / b; }); }
f64 f64_fma(f64 a, f64 b, f64 c, u32 how) { return with_rounding(how, a, [=](f64 x) { return fma(x, b, c); }); }
f64 f64_sqrt(f64 a, u32 how) { return with_rounding(how, a, [](f64 x) { return sqrt(x); }); }
f64 f64_rcp(f64 a, u32 how) { return f64_div(1, a, how); }
f64 f64_min(f64 a, f64 b, u32 how) { return extreme(a, b, false, how); }
f64 f64_max(f64 a, f64 b, u32 how) { return extreme(a, b, true, how); }
f64 coarse_rcp(f64 a) { return coarse(1 / upper_word(a)); }
f64 coarse_rsqrt(f64 a) { return coarse(1 / sqrt(upper_word(a))); }

}  // namespace warpwatch_ptx
