#pragma once
#pragma GCC system_header
#include <hipblas/hipblas.h>
