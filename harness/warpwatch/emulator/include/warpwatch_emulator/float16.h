// What half and bfloat16 have in common. Every operation rounds its result to 16 bits, as a GPU's does.
#pragma once
#include <cuda_runtime.h>

namespace warpwatch_emulator {

template <class T>
constexpr bool is_number = std::is_arithmetic_v<T> || std::is_enum_v<T>
#ifdef __FLT16_MANT_DIG__
                           || std::is_same_v<T, _Float16>
#endif
    ;

// a * b + c, rounded to odd, so that rounding it again to 16 bits gives what one rounding would have.
inline double fused_multiply_add(double a, double b, double c) {
  double product = a * b, sum = product + c, part = sum - product;
  double lost = (product - (sum - part)) + (c - part);
  bool is_inexact = lost < 0 || lost > 0;
  return is_inexact && !(__double_as_longlong(sum) & 1) ? nextafter(sum, lost * HUGE_VAL) : sum;
}

}  // namespace warpwatch_emulator

#define WARPWATCH_FLOAT16_OPERATOR(T, T2, op, name)                                 \
  inline T __h##name(T a, T b) { return T(double(float(a)) op double(float(b))); }  \
  inline T __h##name##_rn(T a, T b) { return __h##name(a, b); }                     \
  inline T __h##name##_sat(T a, T b) { return __saturatef(__h##name(a, b)); }       \
  inline T2 __h##name##2(T2 a, T2 b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; } \
  inline T2 __h##name##2_rn(T2 a, T2 b) { return __h##name##2(a, b); }              \
  inline T2 __h##name##2_sat(T2 a, T2 b) { return {__h##name##_sat(a.x, b.x), __h##name##_sat(a.y, b.y)}; } \
  inline T operator op(const T& a, const T& b) { return __h##name(a, b); }          \
  inline T2 operator op(const T2& a, const T2& b) { return __h##name##2(a, b); }    \
  inline T& operator op##=(T& a, const T& b) { return a = a op b; }                 \
  inline T2& operator op##=(T2& a, const T2& b) { return a = a op b; }

#define WARPWATCH_FLOAT16_COMPARISON(T, T2, op, name)                                                  \
  inline bool operator op(const T& a, const T& b) { return float(a) op float(b); }                     \
  inline bool __h##name(T a, T b) { return a op b && a == a && b == b; }                               \
  inline T2 __h##name##2(T2 a, T2 b) { return {T(float(__h##name(a.x, b.x))), T(float(__h##name(a.y, b.y)))}; } \
  inline bool __h##name##u(T a, T b) { return a op b || !(a == a && b == b); }                         \
  inline bool __hb##name##2(T2 a, T2 b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }

#define WARPWATCH_FLOAT16_FUNCTION(T, T2, name, formula)                \
  inline T h##name(T value) { float x = value; return T(formula); }     \
  inline T2 h2##name(T2 value) { return {h##name(value.x), h##name(value.y)}; }

#define WARPWATCH_FLOAT16_INTEGER(T, word, short_name, Integer) \
  WARPWATCH_TO_INTEGER(__##word##2##short_name, T, Integer)     \
  inline T __##short_name##2##word##_rn(Integer x) { return T(double(x)); }

// T is the scalar and T2 the pair; `word` is their name within the names of functions.
#define WARPWATCH_FLOAT16(T, T2, word, round, widened)                                                       \
  struct T##_raw { unsigned short x; };                                                                      \
  struct alignas(4) T2##_raw { unsigned short x, y; };                                                       \
  struct T {                                                                                                 \
    using is_narrow_float = void;                                                                            \
    unsigned short __x;                                                                                      \
    T() = default;                                                                                           \
    constexpr T(T##_raw raw) : __x(raw.x) {}                                                                 \
    template <class N, class = std::enable_if_t<warpwatch_emulator::is_number<N>>>                           \
    T(N value) : __x(warpwatch_emulator::round(double(value))) {}                                            \
    operator float() const { return widened; }                                                               \
    operator float() const volatile { return widened; }                                                      \
    template <class = void> T(const volatile T& other) : __x(other.__x) {}                                   \
    template <class = void> void operator=(const T& other) volatile { __x = other.__x; }                     \
    template <class = void> void operator=(const volatile T& other) volatile { __x = other.__x; }            \
    template <class N, class = decltype(N::__x)> explicit T(const N& other) : T(float(other)) {}\
    operator T##_raw() const { return {__x}; }                                                               \
    WARPWATCH_FLOAT16_NATIVE                                                                                 \
  };                                                                                                         \
  struct alignas(4) T2 {                                                                                     \
    T x, y;                                                                                                  \
    T2() = default;                                                                                          \
    constexpr T2(const T& low, const T& high) : x(low), y(high) {}                                           \
    template <class N, class = std::enable_if_t<WARPWATCH_EMULATED_AMD && warpwatch_emulator::is_number<N>>> \
    explicit T2(N both) : x(both), y(both) {}                                                                \
    constexpr T2(T2##_raw raw) : x(T##_raw{raw.x}), y(T##_raw{raw.y}) {}                                     \
    operator T2##_raw() const { return {x.__x, y.__x}; }                                                     \
  };                                                                                                         \
  inline T __ushort_as_##word(unsigned short bits) { return T##_raw{bits}; }                                 \
  inline T __short_as_##word(short bits) { return __ushort_as_##word(bits); }                                \
  inline unsigned short __##word##_as_ushort(T x) { return x.__x; }                                          \
  inline short __##word##_as_short(T x) { return short(x.__x); }                                             \
  inline T __double2##word(double x) { return x; }                                                           \
  inline T __float2##word(float x) { return x; }                                                             \
  inline T __float2##word##_rn(float x) { return x; }                                                        \
  inline T __float2##word##_rz(float x) { return T##_raw{round(x, warpwatch_emulator::Rounding::toward_zero)}; } \
  inline T __float2##word##_rd(float x) { return T##_raw{round(x, warpwatch_emulator::Rounding::down)}; }    \
  inline T __float2##word##_ru(float x) { return T##_raw{round(x, warpwatch_emulator::Rounding::up)}; }      \
  inline float __##word##2float(T x) { return x; }                                                           \
  template <class = void> T2 make_##word##2(T low, T high) { return {low, high}; }                           \
  inline T2 __halves2##word##2(T low, T high) { return {low, high}; }                                        \
  inline T2 __##word##2##word##2(T x) { return {x, x}; }                                                     \
  inline T2 __float2##word##2_rn(float x) { return {x, x}; }                                                 \
  inline T2 __floats2##word##2_rn(float low, float high) { return {low, high}; }                             \
  inline T2 __float22##word##2_rn(float2 x) { return {x.x, x.y}; }                                           \
  inline float2 __##word##22float2(T2 x) { return {x.x, x.y}; }                                              \
  inline T __low2##word(T2 x) { return x.x; }                                                                \
  inline T __high2##word(T2 x) { return x.y; }                                                               \
  inline float __low2float(T2 x) { return x.x; }                                                             \
  inline float __high2float(T2 x) { return x.y; }                                                            \
  inline T2 __low2##word##2(T2 x) { return {x.x, x.x}; }                                                     \
  inline T2 __high2##word##2(T2 x) { return {x.y, x.y}; }                                                    \
  inline T2 __lows2##word##2(T2 a, T2 b) { return {a.x, b.x}; }                                              \
  inline T2 __highs2##word##2(T2 a, T2 b) { return {a.y, b.y}; }                                             \
  inline T2 __lowhigh2highlow(T2 x) { return {x.y, x.x}; }                                                   \
  WARPWATCH_FLOAT16_INTEGER(T, word, int, int)                                                               \
  WARPWATCH_FLOAT16_INTEGER(T, word, uint, unsigned)                                                         \
  WARPWATCH_FLOAT16_INTEGER(T, word, short, short)                                                           \
  WARPWATCH_FLOAT16_INTEGER(T, word, ushort, unsigned short)                                                 \
  WARPWATCH_FLOAT16_INTEGER(T, word, ll, long long)                                                          \
  WARPWATCH_FLOAT16_OPERATOR(T, T2, +, add)                                                                  \
  WARPWATCH_FLOAT16_OPERATOR(T, T2, -, sub)                                                                  \
  WARPWATCH_FLOAT16_OPERATOR(T, T2, *, mul)                                                                  \
  WARPWATCH_FLOAT16_OPERATOR(T, T2, /, div)                                                                  \
  WARPWATCH_FLOAT16_COMPARISON(T, T2, ==, eq)                                                                \
  WARPWATCH_FLOAT16_COMPARISON(T, T2, !=, ne)                                                                \
  WARPWATCH_FLOAT16_COMPARISON(T, T2, <, lt)                                                                 \
  WARPWATCH_FLOAT16_COMPARISON(T, T2, <=, le)                                                                \
  WARPWATCH_FLOAT16_COMPARISON(T, T2, >, gt)                                                                 \
  WARPWATCH_FLOAT16_COMPARISON(T, T2, >=, ge)                                                                \
  inline bool operator==(const T2& a, const T2& b) { return __hbeq2(a, b); }                                 \
  inline T2 __h2div(T2 a, T2 b) { return a / b; }                                                            \
  inline T __hneg(T x) { return __ushort_as_##word(x.__x ^ 0x8000); }                                        \
  inline T __habs(T x) { return __ushort_as_##word(x.__x & 0x7FFF); }                                        \
  inline T2 __hneg2(T2 x) { return {__hneg(x.x), __hneg(x.y)}; }                                             \
  inline T2 __habs2(T2 x) { return {__habs(x.x), __habs(x.y)}; }                                             \
  inline T operator+(const T& x) { return x; }                                                               \
  inline T operator-(const T& x) { return __hneg(x); }                                                       \
  inline T2 operator-(const T2& x) { return __hneg2(x); }                                                    \
  inline T& operator++(T& x) { return x += T(1.0f); }                                                        \
  inline T& operator--(T& x) { return x -= T(1.0f); }                                                        \
  inline T operator++(T& x, int) { T old = x; return ++x, old; }                                             \
  inline T operator--(T& x, int) { T old = x; return --x, old; }                                             \
  inline bool __hisnan(T x) { return x != x; }                                                               \
  inline int __hisinf(T x) { return __builtin_isinf_sign(float(x)); }                                        \
  inline T __hmax(T a, T b) { return fmaxf(a, b); }                                                          \
  inline T __hmin(T a, T b) { return fminf(a, b); }                                                          \
  inline T __hmax_nan(T a, T b) { return a != a || b != b ? T(NAN) : __hmax(a, b); }                         \
  inline T __hmin_nan(T a, T b) { return a != a || b != b ? T(NAN) : __hmin(a, b); }                         \
  inline T2 __hmax2(T2 a, T2 b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }                             \
  inline T2 __hmin2(T2 a, T2 b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }                             \
  inline T __hfma(T a, T b, T c) { return warpwatch_emulator::fused_multiply_add(a, b, c); }                 \
  inline T __hfma_sat(T a, T b, T c) { return __saturatef(__hfma(a, b, c)); }                                \
  inline T2 __hisnan2(T2 x) { return {float(__hisnan(x.x)), float(__hisnan(x.y))}; }                         \
  inline bool operator!=(const T2& a, const T2& b) { return __hbne2(a, b); }                                 \
  inline T __hfma_relu(T a, T b, T c) { return __hmax_nan(__hfma(a, b, c), T(0.0f)); }                       \
  inline T2 __hfma2(T2 a, T2 b, T2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }             \
  inline T2 __hfma2_relu(T2 a, T2 b, T2 c) { return {__hfma_relu(a.x, b.x, c.x), __hfma_relu(a.y, b.y, c.y)}; } \
  WARPWATCH_FLOAT16_FUNCTION(T, T2, sqrt, sqrtf(x))                                                          \
  WARPWATCH_FLOAT16_FUNCTION(T, T2, rsqrt, rsqrtf(x))                                                        \
  WARPWATCH_FLOAT16_FUNCTION(T, T2, rcp, 1 / x)                                                              \
  WARPWATCH_FLOAT16_FUNCTION(T, T2, exp, expf(x))                                                            \
  WARPWATCH_FLOAT16_FUNCTION(T, T2, exp2, exp2f(x))                                                          \
  WARPWATCH_FLOAT16_FUNCTION(T, T2, exp10, exp10f(x))                                                        \
  WARPWATCH_FLOAT16_FUNCTION(T, T2, log, logf(x))                                                            \
  WARPWATCH_FLOAT16_FUNCTION(T, T2, log2, log2f(x))                                                          \
  WARPWATCH_FLOAT16_FUNCTION(T, T2, log10, log10f(x))                                                        \
  WARPWATCH_FLOAT16_FUNCTION(T, T2, sin, sinf(x))                                                            \
  WARPWATCH_FLOAT16_FUNCTION(T, T2, cos, cosf(x))                                                            \
  WARPWATCH_FLOAT16_FUNCTION(T, T2, tanh, tanhf(x))                                                          \
  WARPWATCH_FLOAT16_FUNCTION(T, T2, floor, floorf(x))                                                        \
  WARPWATCH_FLOAT16_FUNCTION(T, T2, ceil, ceilf(x))                                                          \
  WARPWATCH_FLOAT16_FUNCTION(T, T2, trunc, truncf(x))                                                        \
  WARPWATCH_FLOAT16_FUNCTION(T, T2, rint, rintf(x))

#ifdef __FLT16_MANT_DIG__
// A template converts to _Float16 alone, and so leaves conversions to other types unambiguous.
#define WARPWATCH_FLOAT16_NATIVE                                             \
  template <class N, std::enable_if_t<std::is_same_v<N, _Float16>, int> = 0> \
  operator N() const {                                                       \
    return N(float(*this));                                                  \
  }
#else
#define WARPWATCH_FLOAT16_NATIVE
#endif
