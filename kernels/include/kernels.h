/* The C interface of the kernel library. Arrays are row-major and on the device unless a header says otherwise. */
#ifndef KERNELS_H
#define KERNELS_H

#include "kernels/conv.h"
#include "kernels/ctc.h"
#include "kernels/matmul.h"
#include "kernels/status.h"
#include "kernels/tabulate.h"

#endif
