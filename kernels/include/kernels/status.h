/* What every function of the library has in common: it returns a status, and takes its stream last. */
#ifndef KERNELS_STATUS_H
#define KERNELS_STATUS_H

#include <stdint.h>

#ifdef __cplusplus
#define KERNELS_API extern "C" __attribute__((visibility("default")))
#else
#define KERNELS_API
#endif

enum kernels_status {
  KERNELS_OK = 0,
  KERNELS_BAD_ARGUMENT = 1,
  KERNELS_UNSUPPORTED = 2, /* a valid request that this architecture or build cannot serve */
  KERNELS_RUNTIME_ERROR = 3
};

/* A cudaStream_t or a hipStream_t. */
typedef void* kernels_stream;

/* Why this thread's last failed call into this shared library failed. */
KERNELS_API const char* kernels_last_error(void);

#endif
