// What the rewritten source calls, to do as a GPU does where the host would not. See source/ in the driver.
#pragma once
#include "language.h"

#define WARPWATCH_INLINE __attribute__((always_inline)) constexpr

namespace warpwatch_emulator {

WARPWATCH_INLINE bool is_on_device() { return __builtin_is_constant_evaluated() || on_launching_thread(); }

// arithmetic.py
template <class To, class From>
WARPWATCH_INLINE To to_integer(From value, const char* file, int line) noexcept {
  using Limits = std::numeric_limits<To>;
  bool fits =
      (value >= From(Limits::min()) || value > From(Limits::min()) - 1) && value < From(Limits::max() / 2 + 1) * 2;
  if (__builtin_expect(fits, true) || !on_launching_thread()) return To(value);
  return To(convert_beyond_range(value, sizeof(From) > 4, 8 * sizeof(To), Limits::is_signed, Site(file, line)));
}
template <class T>
constexpr bool is_integer = std::is_integral_v<T> && !std::is_same_v<const T, const bool> && sizeof(T) <= 8;
template <> inline constexpr bool is_integer<void> = false;
template <class T, class = void> constexpr bool is_narrow_float = false;
template <class T> constexpr bool is_narrow_float<T, typename T::is_narrow_float> = true;

// An operand is marked as in `(in_range<int>(), x)`. Where no overload takes it, the built-in comma leaves it
// exactly as it was, be it a reference, a bit field or an object that cannot be copied.
template <class To> struct InRange { const char* file; int line; };
template <class To>
WARPWATCH_INLINE InRange<To> in_range(const char* file = __builtin_FILE(), int line = __builtin_LINE()) noexcept {
  return {file, line};
}
template <class To, class From, std::enable_if_t<is_integer<To> && std::is_floating_point_v<From>, int> = 0>
WARPWATCH_INLINE auto operator,(InRange<To> at, From value) noexcept {
  return to_integer<std::remove_cv_t<To>>(value, at.file, at.line);
}
template <class To, class From, std::enable_if_t<is_integer<To> && is_narrow_float<From>, int> = 0>
WARPWATCH_INLINE auto operator,(InRange<To> at, const From& value) noexcept {
  return to_integer<std::remove_cv_t<To>>(float(value), at.file, at.line);
}

// shifts.py. NVIDIA's shifts read their count as unsigned, and do not wrap it.
template <class Count> struct ShiftCount { Count count; };
struct BeforeCount {};
WARPWATCH_INLINE BeforeCount shift_count() noexcept { return {}; }
template <class Count, std::enable_if_t<std::is_integral_v<Count>, int> = 0>
WARPWATCH_INLINE ShiftCount<Count> operator,(BeforeCount, Count count) noexcept { return {count}; }
#define WARPWATCH_SHIFT(op, emptied)                                                                       \
  template <class T, class Count, std::enable_if_t<std::is_scalar_v<T>, int> = 0>                          \
  WARPWATCH_INLINE auto operator op(T value, ShiftCount<Count> by) noexcept -> decltype(value op by.count) { \
    constexpr unsigned bits = 8 * sizeof(value op by.count);                                               \
    if (__builtin_expect(unsigned(by.count) < bits, true) || !is_on_device()) return value op by.count;    \
    return emptied;                                                                                        \
  }                                                                                                        \
  /* The count goes on as a temporary, so that an operator which would write to it does not compile. */    \
  template <class T, class Count, std::enable_if_t<!std::is_scalar_v<std::decay_t<T>>, int> = 0>           \
  WARPWATCH_INLINE decltype(auto) operator op(T&& value, ShiftCount<Count> by) {                           \
    return static_cast<T&&>(value) op Count(by.count);                                                     \
  }                                                                                                        \
  /* g++ warns of a volatile reference that is not read. */                                                \
  template <class T, class Count, class Result = std::conditional_t<std::is_volatile_v<T>, std::decay_t<T>, T&>> \
  WARPWATCH_INLINE Result operator op##=(T& value, ShiftCount<Count> by) noexcept {                        \
    value = value op by;                                                                                   \
    return value;                                                                                          \
  }
WARPWATCH_SHIFT(<<, 0)
WARPWATCH_SHIFT(>>, value >> (bits - 1) >> 1)

// local_variables.py
template <class T>
WARPWATCH_INLINE void poison_local([[maybe_unused]] T* variable, [[maybe_unused]] size_t bytes) {
  if constexpr (std::is_trivially_default_constructible_v<T> && !std::is_empty_v<T> && !std::is_const_v<T>) {
    constexpr bool is_bool = std::is_same_v<std::remove_cv_t<std::remove_all_extents_t<T>>, bool>;
    if (!__builtin_is_constant_evaluated()) __builtin_memset((void*)variable, is_bool ? 1 : 0xFF, bytes);
  }
}

// lockstep.py
WARPWATCH_INLINE void keep_step(unsigned position) {
  if (!__builtin_is_constant_evaluated()) wait_for_earlier_lanes(position);
}
template <class T, std::enable_if_t<std::is_scalar_v<T>, int> = 0>
constexpr T value_now(T value) { return value; }
template <class T, std::enable_if_t<!std::is_scalar_v<std::decay_t<T>>, int> = 0>
constexpr decltype(auto) value_now(T&& value) {
  if constexpr (std::is_constructible_v<std::decay_t<T>, T>) return std::decay_t<T>(static_cast<T&&>(value));
  else return static_cast<T&&>(value);
}

// symbols.py
struct Symbol {
  static inline WARPWATCH_HIDDEN const Symbol* first;
  const volatile void* start;  // Null stands for variables that could not be listed.
  size_t bytes;
  const Symbol* next;
  Symbol(const volatile void* start_ = nullptr, size_t bytes_ = 0) : start(start_), bytes(bytes_), next(first) {
    first = this;
  }
};

}  // namespace warpwatch_emulator
