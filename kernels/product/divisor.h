// Division by a number that the host knows, as a multiplication (Granlund and Montgomery, 1994).
#pragma once

#include "platform/runtime.h"

namespace kernels {

// Both the divisor and what it divides are below 2^31.
class Divisor {
 public:
  Divisor() = default;

  explicit Divisor(uint32_t value) : value_(value), shift_(0) {
    while ((uint32_t(1) << shift_) < value) ++shift_;
    multiplier_ = uint32_t((((uint64_t(1) << shift_) - value) << 32) / value + 1);
  }

  struct Result {
    int quotient, remainder;
  };

  __device__ Result divide(uint32_t dividend) const {
    const uint32_t quotient = (__umulhi(dividend, multiplier_) + dividend) >> shift_;
    return {int(quotient), int(dividend - quotient * value_)};
  }

 private:
  uint32_t value_, shift_, multiplier_;
};

}  // namespace kernels
