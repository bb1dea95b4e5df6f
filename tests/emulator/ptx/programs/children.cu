// Launches from a kernel, which need -rdc. They pass on a GPU too.
#include "device_scenario.h"

__global__ void append(int* number, int digit) { *number = *number * 10 + digit; }

__global__ void count_down(int* number, int from) {
  *number = *number * 10 + from;
  if (from > 1) count_down<<<1, 1>>>(number, from - 1);
}

KERNEL(launches_in_order, out[0] == 321789 && out[1] == 32178 && out[2], 1, 1) {
  append<<<1, 1, 0, cudaStreamTailLaunch>>>(out, 9);
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  count_down<<<1, 1, 0, stream>>>(out, 3);
  append<<<1, 1, 0, stream>>>(out, 7);
  append<<<1, 1, 0, stream>>>(out, 8);
  cudaMemcpyAsync(out + 1, out, 4, cudaMemcpyDeviceToDevice, stream);
  cudaStreamDestroy(stream);
  append<<<1, 2048>>>(out, 5);
  out[2] = cudaGetLastError() != cudaSuccess && cudaPeekAtLastError() == cudaSuccess;
}
