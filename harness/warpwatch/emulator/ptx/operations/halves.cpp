// Instructions on half and bfloat16, alone or in pairs.
#include "rounding.h"

namespace warpwatch_ptx {
namespace {

template <class Work, class... Registers>
u32 on_each_half(u32 how, Work work, Registers... registers) {
  u32 low = round_to_halves(work(f64(widen_half(registers, how))...), how);
  return how & paired ? round_to_halves(work(f64(widen_half(registers >> 16, how))...), how) << 16 | low : low;
}

}  // namespace

u32 halves_add(u32 a, u32 b, u32 how) {
  return on_each_half(how, [](f64 x, f64 y) { return sum_to_odd(x, y); }, a, b);
}

u32 halves_fma(u32 a, u32 b, u32 c, u32 how) {
  return on_each_half(how, [](f64 x, f64 y, f64 z) { return sum_to_odd(x * y, z); }, a, b, c);
}

u32 halves_min(u32 a, u32 b, u32 how) {
  return on_each_half(how, [=](f64 x, f64 y) { return extreme(x, y, false, how); }, a, b);
}

u32 halves_max(u32 a, u32 b, u32 how) {
  return on_each_half(how, [=](f64 x, f64 y) { return extreme(x, y, true, how); }, a, b);
}

u32 halves_sub(u32 a, u32 b, u32 how) { return halves_add(a, b ^ 0x80008000, how); }
u32 halves_mul(u32 a, u32 b, u32 how) { return on_each_half(how, [](f64 x, f64 y) { return x * y; }, a, b); }
u32 halves_ex2(u32 a, u32 how) { return on_each_half(how, [](f64 x) { return exp2(x); }, a); }
u32 halves_tanh(u32 a, u32 how) { return on_each_half(how, [](f64 x) { return tanh(x); }, a); }
u32 halves_abs(u32 a, u32 how) { return on_each_half(how, [](f64 x) { return fabs(x); }, a); }
u32 halves_neg(u32 a, u32 how) { return on_each_half(how, [](f64 x) { return -x; }, a); }

}  // namespace warpwatch_ptx
