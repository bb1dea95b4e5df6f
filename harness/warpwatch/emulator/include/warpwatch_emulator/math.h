// The device's math functions that the host's library lacks. The fast ones are as exact as the ordinary ones here.
#pragma once
#include <fenv.h>

#include "language.h"

#define WARPWATCH_MIN_MAX(Result, A, B)                    \
  constexpr Result min(A a, B b) { return b < a ? b : a; } \
  constexpr Result max(A a, B b) { return a < b ? b : a; }
#define WARPWATCH_INTEGER_MIN_MAX(T)                    \
  WARPWATCH_MIN_MAX(T, T, T)                            \
  WARPWATCH_MIN_MAX(unsigned T, unsigned T, unsigned T) \
  WARPWATCH_MIN_MAX(unsigned T, T, unsigned T)          \
  WARPWATCH_MIN_MAX(unsigned T, unsigned T, T)
WARPWATCH_INTEGER_MIN_MAX(int)
WARPWATCH_INTEGER_MIN_MAX(long)
WARPWATCH_INTEGER_MIN_MAX(long long)
inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }
inline double min(float a, double b) { return fmin(a, b); }
inline double max(float a, double b) { return fmax(a, b); }
inline double min(double a, float b) { return fmin(a, b); }
inline double max(double a, float b) { return fmax(a, b); }
inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline long long llmin(long long a, long long b) { return min(a, b); }
inline long long llmax(long long a, long long b) { return max(a, b); }
inline unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
inline unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }

namespace warpwatch_emulator {

// The x with erfc(x) = y, by bisection: slow, but right into the tails.
inline double inverse_erfc(double y) {
  if (!(y > 0 && y < 2)) return y == 0 ? INFINITY : y == 2 ? -INFINITY : NAN;
  double low = -28, high = 28;
  for (int step = 0; step < 80; ++step) (erfc((low + high) / 2) > y ? low : high) = (low + high) / 2;
  return low;
}

inline double inverse_erf(double y) {
  if (!(fabs(y) < 0.5)) return copysign(inverse_erfc(1 - fabs(y)), y);
  double x = y;
  for (int step = 0; step < 6; ++step) x -= (erf(x) - y) / (M_2_SQRTPI * exp(-x * x));
  return x;
}

// Far out, where the two factors would overflow and vanish, a continued fraction takes over.
inline double scaled_erfc(double x) {
  if (!(x > 5)) return exp(x * x) * erfc(x);
  double fraction = x;
  for (int term = 40; term; --term) fraction = x + term / 2.0 / fraction;
  return M_2_SQRTPI / 2 / fraction;
}

inline double sine_of_pi_times(double x) {
  double whole = nearbyint(x), sine = sin(M_PI * (x - whole));
  return fmod(whole, 2) == 0 ? sine : -sine;
}

}  // namespace warpwatch_emulator

// C23 gives the host's library some of these names, so they are declared as it would declare them.
#define WARPWATCH_MATH(name, formula)                                  \
  extern "C" inline double name(double x) noexcept { return formula; } \
  extern "C" inline float name##f(float x) noexcept { return float(name(double(x))); } \
  inline float name(float x) noexcept { return name##f(x); }
WARPWATCH_MATH(rsqrt, 1 / sqrt(x))
WARPWATCH_MATH(rcbrt, 1 / cbrt(x))
WARPWATCH_MATH(sinpi, warpwatch_emulator::sine_of_pi_times(x))
WARPWATCH_MATH(cospi, warpwatch_emulator::sine_of_pi_times(0.5 - fabs(remainder(x, 2))))
WARPWATCH_MATH(erfinv, warpwatch_emulator::inverse_erf(x))
WARPWATCH_MATH(erfcinv, warpwatch_emulator::inverse_erfc(x))
WARPWATCH_MATH(erfcx, warpwatch_emulator::scaled_erfc(x))
WARPWATCH_MATH(normcdf, erfc(-x * M_SQRT1_2) / 2)
WARPWATCH_MATH(normcdfinv, -M_SQRT2 * warpwatch_emulator::inverse_erfc(2 * x))
inline void sincospi(double x, double* sine, double* cosine) { *sine = sinpi(x), *cosine = cospi(x); }
inline void sincospif(float x, float* sine, float* cosine) { *sine = sinpif(x), *cosine = cospif(x); }
inline void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
inline double rhypot(double x, double y) { return 1 / hypot(x, y); }
inline float rhypotf(float x, float y) { return float(rhypot(x, y)); }
inline double norm3d(double x, double y, double z) { return hypot(hypot(x, y), z); }
inline float norm3df(float x, float y, float z) { return float(norm3d(x, y, z)); }
inline float rnorm3df(float x, float y, float z) { return float(1 / norm3d(x, y, z)); }
inline double rnorm3d(double x, double y, double z) { return 1 / norm3d(x, y, z); }
inline double norm4d(double x, double y, double z, double w) { return hypot(hypot(x, y), hypot(z, w)); }
inline float norm4df(float x, float y, float z, float w) { return float(norm4d(x, y, z, w)); }
inline double rnorm4d(double x, double y, double z, double w) { return 1 / norm4d(x, y, z, w); }
inline float rnorm4df(float x, float y, float z, float w) { return float(rnorm4d(x, y, z, w)); }
inline float normf(int count, const float* x) {
  double length = 0;
  while (count-- > 0) length = hypot(length, *x++);
  return float(length);
}
inline float rnormf(int count, const float* x) { return 1 / normf(count, x); }
inline float fdividef(float x, float y) { return x / y; }

// glibc declares these names for its own use, and does not export them.
extern "C" {
inline float __expf(float x) noexcept { return expf(x); }
inline float __exp10f(float x) noexcept { return exp10f(x); }
inline float __logf(float x) noexcept { return logf(x); }
inline float __log2f(float x) noexcept { return log2f(x); }
inline float __log10f(float x) noexcept { return log10f(x); }
inline float __sinf(float x) noexcept { return sinf(x); }
inline float __cosf(float x) noexcept { return cosf(x); }
inline float __tanf(float x) noexcept { return tanf(x); }
inline float __tanhf(float x) noexcept { return tanhf(x); }
inline float __powf(float x, float y) noexcept { return powf(x, y); }
inline void __sincosf(float x, float* sine, float* cosine) noexcept { sincosf(x, sine, cosine); }
}
inline float __fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return x > 0 ? (x < 1 ? x : 1) : 0; }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }

#define WARPWATCH_ROUNDED_TO_NEAREST(letter, T)               \
  inline T __##letter##add_rn(T a, T b) { return a + b; }     \
  inline T __##letter##sub_rn(T a, T b) { return a - b; }     \
  inline T __##letter##mul_rn(T a, T b) { return a * b; }     \
  inline T __##letter##div_rn(T a, T b) { return a / b; }     \
  inline T __##letter##rcp_rn(T a) { return 1 / a; }          \
  inline T __##letter##sqrt_rn(T a) { return sqrt(a); }
WARPWATCH_ROUNDED_TO_NEAREST(f, float)
WARPWATCH_ROUNDED_TO_NEAREST(d, double)
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
inline float __fmaf_ieee_rn(float a, float b, float c) { return fmaf(a, b, c); }

namespace warpwatch_emulator {
// The operands and the result are volatile, so that the compiler keeps the work between the two changes of mode.
template <class Result, class T = Result, class Operation>
Result rounded(int mode, T a, T b, T c, Operation operation) {
  volatile T operands[] = {a, b, c};
  int usual = fegetround();
  fesetround(mode);
  volatile Result result = operation(operands[0], operands[1], operands[2]);
  fesetround(usual);
  return result;
}
}  // namespace warpwatch_emulator

#define WARPWATCH_IN_MODE(name, T, mode, formula, ...)                                          \
  template <class R = T> R name(__VA_ARGS__) {                                                  \
    return warpwatch_emulator::rounded<R>(mode, a, b, c, [](R x, R y, R z) { return (void)y, (void)z, formula; }); \
  }
#define WARPWATCH_DIRECTED(name, T, formula, ...)                      \
  WARPWATCH_IN_MODE(name##_rz, T, FE_TOWARDZERO, formula, __VA_ARGS__) \
  WARPWATCH_IN_MODE(name##_rd, T, FE_DOWNWARD, formula, __VA_ARGS__)   \
  WARPWATCH_IN_MODE(name##_ru, T, FE_UPWARD, formula, __VA_ARGS__)
#define WARPWATCH_DIRECTED_ARITHMETIC(letter, fused, T)                      \
  WARPWATCH_DIRECTED(__##letter##add, T, x + y, T a, T b, T c = 0)           \
  WARPWATCH_DIRECTED(__##letter##sub, T, x - y, T a, T b, T c = 0)           \
  WARPWATCH_DIRECTED(__##letter##mul, T, x * y, T a, T b, T c = 0)           \
  WARPWATCH_DIRECTED(__##letter##div, T, x / y, T a, T b, T c = 0)           \
  WARPWATCH_DIRECTED(__##letter##rcp, T, 1 / x, T a, T b = 0, T c = 0)       \
  WARPWATCH_DIRECTED(__##letter##sqrt, T, sqrt(x), T a, T b = 0, T c = 0)    \
  WARPWATCH_DIRECTED(fused, T, fma(x, y, z), T a, T b, T c)
WARPWATCH_DIRECTED_ARITHMETIC(f, __fmaf, float)
WARPWATCH_DIRECTED_ARITHMETIC(d, __fma, double)
