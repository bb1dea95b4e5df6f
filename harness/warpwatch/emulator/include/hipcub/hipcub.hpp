#pragma once
#pragma GCC system_header
#include <warpwatch_emulator/primitives.h>

namespace hipcub {
using namespace warpwatch_emulator::primitives;
}
