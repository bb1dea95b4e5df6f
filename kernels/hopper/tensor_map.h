// Descriptions of fp16 arrays for the bulk copy engine. It writes swizzled rows of 128 bytes, and zeros beyond the
// edges.
#pragma once

#include <cuda.h>

#include "hopper/tiling.h"

namespace kernels::hopper {

// Through the runtime, so that the library loads on a machine with no driver. Null if the driver lacks it.
template <class Function>
Function* driver_function(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault);
#else
  cudaGetDriverEntryPoint(name, &function, cudaEnableDefault);
#endif
  return reinterpret_cast<Function*>(function);
}

inline int encoding_status(CUresult result) {
  if (result == CUDA_SUCCESS) return KERNELS_OK;
  return fail(KERNELS_RUNTIME_ERROR, "the driver refused a tensor map, with error %d", int(result));
}

// Planes of rows, with strides in elements.
struct Planes {
  const Half* values;
  int columns, rows, planes;
  int64_t row_stride, plane_stride;
};

inline int map_boxes(CUtensorMap* map, const Planes& array, int box_rows) {
  static const auto encode = driver_function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  if (!encode) return encoding_status(CUDA_ERROR_NOT_FOUND);
  const cuuint64_t sizes[] = {cuuint64_t(array.columns), cuuint64_t(array.rows), cuuint64_t(array.planes)};
  const cuuint64_t strides[] = {array.row_stride * sizeof(Half), array.plane_stride * sizeof(Half)};
  const cuuint32_t box[] = {kStepDepth, cuuint32_t(box_rows), 1}, every_element[] = {1, 1, 1};
  return encoding_status(encode(map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 3, const_cast<Half*>(array.values), sizes,
                                strides, box, every_element, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
}

}  // namespace kernels::hopper
