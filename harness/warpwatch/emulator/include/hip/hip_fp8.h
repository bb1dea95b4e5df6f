#pragma once
#pragma GCC system_header
#include <warpwatch_emulator/float8.h>
