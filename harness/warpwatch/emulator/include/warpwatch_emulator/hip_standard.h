// The standard headers that hipcc and HIP's own headers bring. They are slow to compile, so the driver adds them only
// to a file that does not build without them.
#pragma once
#include <algorithm>
#include <array>
#include <chrono>
#include <complex>
#include <iosfwd>
#include <thread>
#include <tuple>
