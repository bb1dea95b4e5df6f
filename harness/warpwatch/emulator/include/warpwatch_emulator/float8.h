// The 8-bit floats of both vendors: the two of the OCP's standard, and AMD's two with no infinity and one zero.
#pragma once
#include "bfloat16.h"

enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };
enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };

namespace warpwatch_emulator {

enum Float8 { e4m3, e5m2, e4m3_fnuz, e5m2_fnuz };

struct Float8Layout {
  int fraction_bits, bias, largest;
  bool has_one_zero;
  constexpr Float8Layout(int format)
      : fraction_bits(format % 2 ? 2 : 3), bias((format % 2 ? 15 : 7) + (format >= e4m3_fnuz)),
        largest(format == e4m3 ? 0x7E : format == e5m2 ? 0x7B : 0x7F), has_one_zero(format >= e4m3_fnuz) {}
};

inline float float8_value(unsigned char bits, int format) {
  Float8Layout layout(format);
  int magnitude = bits & 0x7F, exponent = magnitude >> layout.fraction_bits, one = 1 << layout.fraction_bits;
  if (layout.has_one_zero && bits == 0x80) return NAN;
  float value = ldexpf(magnitude % one + (exponent ? one : 0), max(exponent, 1) - layout.bias - layout.fraction_bits);
  if (magnitude > layout.largest) value = magnitude == 0x7C ? INFINITY : NAN;
  return bits & 0x80 ? -value : value;
}

inline unsigned char round_to_float8(double value, bool saturates, int format) {
  Float8Layout layout(format);
  int sign = __builtin_signbit(value) ? 0x80 : 0, nan = layout.has_one_zero ? 0x80 : 0x7F;
  if (value != value) return nan;
  double size = fmin(fabs(value), 1e6);
  int exponent = size ? max(ilogb(size), 1 - layout.bias) : 1 - layout.bias;
  // The implicit one, and any carry from rounding, add themselves to the exponent.
  int magnitude = ((exponent + layout.bias - 1) << layout.fraction_bits) +
                  int(nearbyint(ldexp(size, layout.fraction_bits - exponent)));
  if (magnitude > layout.largest) return saturates ? sign | layout.largest : format == e5m2 ? sign | 0x7C : nan;
  return magnitude || !layout.has_one_zero ? sign | magnitude : 0;
}

template <Float8 format>
struct Float8Scalar {
  using is_narrow_float = void;
  static constexpr auto __default_saturation = __HIP_SATFINITE;
  static constexpr auto __default_interpret = __hip_fp8_interpretation_t(format);
  unsigned char __x;
  Float8Scalar() = default;
#if WARPWATCH_EMULATED_AMD
#define WARPWATCH_EXPLICIT_IN_CUDA
  operator float() const { return float8_value(__x, format); }
#else
#define WARPWATCH_EXPLICIT_IN_CUDA explicit
#endif
  template <class N,
            class = std::enable_if_t<is_number<N> || std::is_same_v<N, __half> || std::is_same_v<N, __nv_bfloat16>>>
  WARPWATCH_EXPLICIT_IN_CUDA Float8Scalar(N value) : __x(round_to_float8(double(value), true, format)) {}
  template <class N, class = std::enable_if_t<std::is_arithmetic_v<N>>>
  explicit operator N() const { return (in_range<N>(), float8_value(__x, format)); }
};

template <Float8 format>
struct Float8Pair {
  unsigned short __x;
  Float8Pair() = default;
  template <class Pair, std::enable_if_t<sizeof(Pair) == 2 * sizeof(Pair::y), int> = 0>
  WARPWATCH_EXPLICIT_IN_CUDA Float8Pair(Pair values)
      : __x(Float8Scalar<format>(values.x).__x | Float8Scalar<format>(values.y).__x << 8) {}
  WARPWATCH_EXPLICIT_IN_CUDA operator float2() const {
    return {float8_value(__x, format), float8_value(__x >> 8, format)};
  }
  explicit operator __half2() const { return __float22half2_rn(operator float2()); }
};

template <Float8 format>
struct Float8Four {
  unsigned __x;
  Float8Four() = default;
  template <class Pair>
  Float8Four(Pair low, Pair high) : __x(Float8Pair<format>(low).__x | unsigned(Float8Pair<format>(high).__x) << 16) {}
  template <class Four, class = decltype(Four::w)>
  WARPWATCH_EXPLICIT_IN_CUDA Float8Four(Four values)
      : Float8Four(double2{values.x, values.y}, double2{values.z, values.w}) {}
  WARPWATCH_EXPLICIT_IN_CUDA operator float4() const {
    auto value = [&](int index) { return float8_value(__x >> 8 * index, format); };
    return {value(0), value(1), value(2), value(3)};
  }
};

}  // namespace warpwatch_emulator

#define WARPWATCH_FLOAT8_TYPES(vendor, format)                                                       \
  typedef warpwatch_emulator::Float8Scalar<warpwatch_emulator::format> __##vendor##_fp8_##format;    \
  typedef warpwatch_emulator::Float8Pair<warpwatch_emulator::format> __##vendor##_fp8x2_##format;    \
  typedef warpwatch_emulator::Float8Four<warpwatch_emulator::format> __##vendor##_fp8x4_##format;

#define WARPWATCH_FLOAT8_FROM(vendor, name, pair_name, T, T2, Wide, Wide2)                                             \
  inline unsigned char __##vendor##_cvt_##name##_to_fp8(T x, __##vendor##_saturation_t saturation,                     \
                                                        __##vendor##_fp8_interpretation_t format) {                    \
    return warpwatch_emulator::round_to_float8(Wide(x), saturation, format);                                           \
  }                                                                                                                    \
  inline unsigned short __##vendor##_cvt_##pair_name##_to_fp8x2(T2 x, __##vendor##_saturation_t saturation,            \
                                                                __##vendor##_fp8_interpretation_t format) {            \
    return warpwatch_emulator::round_to_float8(Wide2(x).x, saturation, format) |                                       \
           warpwatch_emulator::round_to_float8(Wide2(x).y, saturation, format) << 8;                                   \
  }

#define WARPWATCH_FLOAT8(vendor)                                                                                       \
  typedef unsigned char __##vendor##_fp8_storage_t;                                                                    \
  typedef unsigned short __##vendor##_fp8x2_storage_t;                                                                 \
  typedef unsigned __##vendor##_fp8x4_storage_t;                                                                       \
  WARPWATCH_FLOAT8_TYPES(vendor, e4m3)                                                                                 \
  WARPWATCH_FLOAT8_TYPES(vendor, e5m2)                                                                                 \
  WARPWATCH_FLOAT8_FROM(vendor, float, float2, float, float2, float, float2)                                           \
  WARPWATCH_FLOAT8_FROM(vendor, double, double2, double, double2, double, double2)                                     \
  WARPWATCH_FLOAT8_FROM(vendor, halfraw, halfraw2, __half_raw, __half2_raw, __half, __half2)                           \
  WARPWATCH_FLOAT8_FROM(vendor, bfloat16raw, bfloat16raw2, __nv_bfloat16_raw, __nv_bfloat162_raw, __nv_bfloat16,       \
                        __nv_bfloat162)                                                                                \
  inline __half_raw __##vendor##_cvt_fp8_to_halfraw(unsigned char x, __##vendor##_fp8_interpretation_t format) {       \
    return __half(warpwatch_emulator::float8_value(x, format));                                                        \
  }                                                                                                                    \
  inline __half2_raw __##vendor##_cvt_fp8x2_to_halfraw2(unsigned short x, __##vendor##_fp8_interpretation_t format) {  \
    return {__##vendor##_cvt_fp8_to_halfraw(x, format).x, __##vendor##_cvt_fp8_to_halfraw(x >> 8, format).x};          \
  }

WARPWATCH_FLOAT8(nv)
WARPWATCH_FLOAT8(hip)
WARPWATCH_FLOAT8_TYPES(hip, e4m3_fnuz)
WARPWATCH_FLOAT8_TYPES(hip, e5m2_fnuz)
#define __CUDA_FP8_TYPES_EXIST__
