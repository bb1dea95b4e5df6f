// Complex numbers, which both vendors keep in a float2 or a double2.
#pragma once
#include <cuda_runtime.h>

#define WARPWATCH_COMPLEX(vendor, Name, f, T)                                                              \
  typedef T##2 vendor##Name##Complex;                                                                      \
  inline T##2 make_##vendor##Name##Complex(T real, T imaginary) { return {real, imaginary}; }              \
  inline T vendor##Creal##f(T##2 z) { return z.x; }                                                        \
  inline T vendor##Cimag##f(T##2 z) { return z.y; }                                                        \
  inline T vendor##Cabs##f(T##2 z) { return hypot##f(z.x, z.y); }                                          \
  inline T vendor##Csqabs##f(T##2 z) { return z.x * z.x + z.y * z.y; }                                     \
  inline T##2 vendor##Conj##f(T##2 z) { return {z.x, -z.y}; }                                              \
  inline T##2 vendor##Cadd##f(T##2 a, T##2 b) { return {a.x + b.x, a.y + b.y}; }                           \
  inline T##2 vendor##Csub##f(T##2 a, T##2 b) { return {a.x - b.x, a.y - b.y}; }                           \
  inline T##2 vendor##Cmul##f(T##2 a, T##2 b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }   \
  inline T##2 vendor##Cfma##f(T##2 a, T##2 b, T##2 c) { return vendor##Cadd##f(vendor##Cmul##f(a, b), c); } \
  inline T##2 vendor##Cdiv##f(T##2 a, T##2 b) {                                                            \
    T scale = WARPWATCH_EMULATED_AMD ? 1 : fabs(b.x) + fabs(b.y); /* Only CUDA guards against overflow. */ \
    T##2 below{b.x / scale, b.y / scale};                                                                  \
    T##2 above = vendor##Cmul##f({a.x / scale, a.y / scale}, vendor##Conj##f(below));                      \
    return {above.x / vendor##Csqabs##f(below), above.y / vendor##Csqabs##f(below)};                       \
  }
#define WARPWATCH_BOTH_COMPLEX(vendor)                                                            \
  WARPWATCH_COMPLEX(vendor, Float, f, float)                                                      \
  WARPWATCH_COMPLEX(vendor, Double, , double)                                                     \
  typedef float2 vendor##Complex;                                                                 \
  inline float2 make_##vendor##Complex(float real, float imaginary) { return {real, imaginary}; } \
  inline double2 vendor##ComplexFloatToDouble(float2 z) { return {z.x, z.y}; }                    \
  inline float2 vendor##ComplexDoubleToFloat(double2 z) { return {float(z.x), float(z.y)}; }
WARPWATCH_BOTH_COMPLEX(cu)
WARPWATCH_BOTH_COMPLEX(hip)
