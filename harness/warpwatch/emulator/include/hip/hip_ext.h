#pragma once
#pragma GCC system_header
#include <hip/hip_runtime.h>

template <class... Arguments, class Kernel = void (*)(Arguments...)>
void hipExtLaunchKernelGGL(Kernel kernel, dim3 grid, dim3 block, unsigned shared, hipStream_t stream, hipEvent_t start,
                           hipEvent_t stop, unsigned, Arguments... given) {
  if (start) hipEventRecord(start, stream);
  (warpwatch_emulator::Configuration(grid, block, shared, stream), kernel(given...));
  if (stop) hipEventRecord(stop, stream);
}
