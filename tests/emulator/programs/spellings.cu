// Spellings that the rewriter could mistake for others. They must build, and only the variables be symbols.
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#include <tuple>
#include "scenario.h"
extern "C" {
__device__ int in_c;
__constant__ int ca[2], cb;
}
extern __device__ int later;
__device__ int later = 3;
__device__ int declared(int);
__device__ float (*fp)(float);
__device__ static float twice(float x) { return 2 * x; }
typedef float (*op_t)(float);
__device__ op_t ops[] = {twice};
__device__ __constant__ const unsigned char sbox[(2)] = {1, 2};
__device__ constexpr int kk = 3;
struct S {
  int a : 3;
  unsigned b : 5;
  __device__ S() = default;
  __device__ S(const S&) = default;
  __device__ int get() const;
  __device__ S& operator=(const S&) = default;
  __device__ explicit operator int() const { return a; }
  static __device__ void f();
  __device__ ~S() = default;
  __device__ bool operator<(const S&) const;
};
struct V {
  __device__ virtual int f() const = 0;
  __host__ __device__ V() noexcept {}
};
enum E { A, B };
enum class F : int { X = 1 };
template <int N>
struct Num {
  static const int value = N;
};
template <class T, int N>
__device__ T pick(T x) {
  return x;
}
template <class... Ts>
__device__ int sum(Ts... v) {
  return (int(v) + ...) + ((int)v + ...);
}
template <class T>
__device__ T zero() {
  T z = T();
  T y(0), w{};
  T u = T(0.5) * (T)-1 + (T)(y) + static_cast<T>(w);
  (void)u;
  return z;
}
template <typename T>
__device__ int bytes() {
  return sizeof(T) * 2 + alignof(T) + sizeof(int) - 1;
}
template <class F>
__device__ float ap(F f, float x) {
  return (f)(x) + F(f)(x);
}
KERNEL_SCENARIO(what_looks_like_a_cast_or_a_declaration, 1, 2) {
  int t = threadIdx.x;
  float f = 2.5f + t;
  S s{};
  s.a = 1;
  s.b = 2;
  int a = pick<int, 2>(f), b = (int)pick<float, 1>(f) < 3, c = (int)f < t,
      d = (int)s + (int)s.a + (int)Num<3>::value + Num<(int)2.5>::value;
  const int n = Num<2>::value * (int)1.5f;
  int arr[n] = {};
  static_assert(n == 2);
  unsigned long long big = (unsigned long long)&arr;
  size_t p = (size_t)arr, q = (uintptr_t)(void*)arr;
  int (*pa)[2] = &arr;
  int(x) = 3;
  int (*pf)(int) = nullptr;
  using Fn = int(float);
  typedef int Gn(int);
  auto lam = [](int) mutable { return 1; };
  auto l2 = [&](float v) -> int {
    int r;
    r = v;
    return r;
  };
  int e = (int)F::X + (int)A + int(B) + (int)!f + (int)~t + (int)+f + (int)(f) + (int)'a' + (int)sizeof(f) + (int)true +
          (int)t++ + (int)*arr + (int)1e3f + (int).5f;
  long k = t ? (long)f : (long)-f;
  int z = (f > 1) ? 1 : 2, y = {3};
  unsigned m = 1 << t, mm = s.b << t >> t;
  auto [u, v] = std::make_tuple(1, 2.f);
  char text[] = "ab";
  char ch = "ab"[t & 1];
  int cc = (char)"ab"[0];
  switch (t) {
    case (int)A: {
      float w;
      w = 1;
      (void)w;
    } break;
    case 1:
      int late;
      late = 1;
      (void)late;
      break;
    default:;
  }
  for (int i = f, j; i < 3; ++i) j = i, (void)j;
  if (int w = f; w) {
  }
  while (int w = (int)(f = 0)) {
    (void)w;
  }
  struct Local {
    int q;
    __device__ int g(float r) {
      int o;
      o = (int)r;
      return o;
    }
  } loc;
  union {
    int i;
    float r;
  } un;
  union {
    int ai;
    float ar;
  };
  enum { K = 3 };
  using std::is_same_v;
  float _Complex zz;
  int st = ({
    int inner = f;
    inner;
  });
  goto end;
end:;
  sum(1.f, 2);
  zero<float>();
  zero<int>();
  zero<half>();
  bytes<int>();
  ap([](float r) { return r; }, 1);
  lam(1);
  l2(1);
  loc.g(1);
  _Float16 h = 3;
  int hi = h;
  hi = (int)h;
  half hh = 2.f;
  int hj = hh;
  hj = int(hh);
  typedef float f4 __attribute__((ext_vector_type(4)));
  f4 vec;
  vec[0] = 1;
  int vi = vec[0];
  vi = (int)vec[1 - 1];
  static int count;
  count++;
  a < b;
  a* b;
  a & b;
  const char* str = "x";
  int len = strlen(str), neg = -f;
  float2 two = make_float2(1, 2);
  int tx = two.x;
  std::tuple<std::pair<int, int>> tp;
  std::integral_constant<int, (4 >> 1)> ic;
  int sh = tx >> ic;
}
SCENARIO(every_form_of_device_variable) {
  float v;
  int i = 1;
  EXPECT(hipMemcpyToSymbol(cb, &i, 4) == 0 && hipMemcpyToSymbol(in_c, &i, 4) == 0 &&
         !hipMemcpyFromSymbol(&i, later, 4) && !hipMemcpyFromSymbol(&i, sbox, 2));
  op_t o;
  EXPECT(!hipMemcpyFromSymbol(&o, ops, 8) && !hipMemcpyFromSymbol(&o, fp, 8));
  EXPECT(hipMemcpyToSymbol(v, &i, 4) == 13 && hipGetLastError());
}

struct Digits {
  int value = 0;
  template <class T> __device__ Digits& operator<<(const T& digit) { return value = value * 10 + int(digit), *this; }
  __device__ Digits& operator>>(int& to) { return to = value, *this; }
};
enum class Flag { low = 1 };
__device__ constexpr Flag operator<<(Flag flag, int by) { return Flag(int(flag) + by); }
struct Pinned {
  int value;
  __device__ Pinned(int value) : value(value) {}
  Pinned(const Pinned&) = delete;
  __device__ explicit operator int() const { return value; }
};
__device__ int operator>>(int left, const Pinned& right) { return left + right.value; }
KERNEL_SCENARIO(shift_operators_of_ones_own, 1, 1) {
  int two = 2 + threadIdx.x, read;
  unsigned word = 5;
  Digits digits;
  Pinned three(3);
  digits << two << three;
  digits.operator<<(two) >> read;
  EXPECT(read == 232 && int(Flag::low << two) == 3 && two >> three == 5);
  EXPECT((word << (two - 2) | word >> (34 - two)) == 5);
}

template <class Mix, class Step> struct Unrelated {};
__device__ float Mix(float x) { return x + 0.5f; }
struct Stepper { __device__ float operator()(float x) const { return x + 1; } };
__device__ Stepper Step;
template <class T> __device__ void through_reference(T&& x) { T same = x; same += 1, static_cast<T>(x) += 1; }
template <class T> __device__ bool is_the_same(T x) { T same = x; return &same == &x; }
template <class T> __device__ int made_in_place() { T made = T(Pinned(4)); return made.value; }
template <class T> __device__ T nothing() { T none = NULL; return none; }
__device__ int overloaded(int) { return 1; }
__device__ int overloaded(float) { return 2; }
template <class T> __device__ int chosen() { return static_cast<T>(overloaded)(0); }
KERNEL_SCENARIO(a_name_that_only_may_be_an_integers_type, 1, 1) {
  float x = threadIdx.x;
  EXPECT(Mix(x) == 0.5f && Step(x) == 1);
  through_reference(x);
  EXPECT(x == 2 && is_the_same<const float&>(x) && made_in_place<Pinned>() == 4 && !nothing<int*>());
  EXPECT(chosen<int (*)(float)>() == 2 && noexcept((int)x));
}

#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define ON_DEVICE 1
__host__ __device__ int defined_twice(int x) { return x + 1; }
#else
#define ON_DEVICE 0
inline int defined_twice(int x) { return x; }
#endif
__host__ __device__ int jumps(int x) {
  if (x) goto done;
  return -1;
done:
  return ON_DEVICE;
}
struct Braced {
  int side;
  __host__ __device__ Braced() : side{-1} { side = ON_DEVICE; }
};
template <class Function> __global__ void expect_device(Function function) { EXPECT(function() == 1 && jumps(1) == 1 && defined_twice(0) == 1 && Braced().side == 1); }
SCENARIO(branches_in_labelled_nested_and_repeated_functions) {
  EXPECT(jumps(1) == 0 && defined_twice(0) == 0 && Braced().side == 0);
  [] { expect_device<<<1, 1>>>([] __device__() { return ON_DEVICE; }); }();
  struct Local { __device__ int operator()() const { return ON_DEVICE; } };
  expect_device<<<1, 1>>>(Local{});
}
