#pragma once
#pragma GCC system_header
#include <warpwatch_emulator/half.h>
