// The little of the driver API that programs of the runtime API also call: questions about the device, and tensor maps.
#include <cuda.h>
#include <dlfcn.h>

#include "host.h"

namespace warpwatch_host {

// The two APIs agree on the codes that arise here, but the driver leaves the runtime's last error alone.
template <class Call>
static CUresult as_driver(Call call) {
  int last = runtime::last_error(), error = call();
  return runtime::last_error() = last, CUresult(error);
}

static void* driver_function(const char* name) {
  if (void* function = device::tensor_map_function(name)) return function;
  Dl_info stand_in;
  dladdr(reinterpret_cast<void*>(&cuInit), &stand_in);
  return strncmp(name, "cuda", 4) ? dlsym(dlopen(stand_in.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name) : nullptr;
}

template <class Function, class... Arguments>
static CUresult call_tensor_map_function(Function*, const char* name, Arguments... arguments) {
  void* function = device::tensor_map_function(name);
  if (!function) device::lacks(std::string("the driver API (") + name + ")");
  return reinterpret_cast<Function*>(function)(arguments...);
}

}  // namespace warpwatch_host

#define DRIVER EXPORTED CUresult
#define AS_DRIVER(call) as_driver([&] { return call; })

DRIVER cuInit(unsigned flags) { return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS; }
DRIVER cuDriverGetVersion(int* version) { return AS_DRIVER(cudaDriverGetVersion(version)); }
DRIVER cuDeviceGetCount(int* count) { return AS_DRIVER(cudaGetDeviceCount(count)); }
DRIVER cuDeviceGet(CUdevice* device, int index) {
  return index ? CUDA_ERROR_INVALID_DEVICE : AS_DRIVER(cudaGetDevice(device));
}
DRIVER cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return AS_DRIVER(cudaDeviceGetAttribute(value, cudaDeviceAttr(attribute), device));
}
DRIVER cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return device ? CUDA_ERROR_INVALID_DEVICE : AS_DRIVER(answer(bytes, properties().totalGlobalMem));
}
DRIVER cuDeviceGetName(char* name, int capacity, CUdevice device) {
  if (device) return CUDA_ERROR_INVALID_DEVICE;
  return name && capacity > 0 ? (snprintf(name, capacity, "%s", properties().name), CUDA_SUCCESS)
                              : CUDA_ERROR_INVALID_VALUE;
}
DRIVER cuGetErrorString(CUresult error, const char** text) {
  return AS_DRIVER(answer(text, cudaGetErrorString(cudaError_t(error))));
}

DRIVER cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                              const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                              const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                              CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  return call_tensor_map_function(cuTensorMapEncodeTiled, __func__, map, type, rank, address, sizes, strides, box,
                                  steps, interleave, swizzle, promotion, fill);
}
DRIVER cuTensorMapReplaceAddress(CUtensorMap* map, void* address) {
  return call_tensor_map_function(cuTensorMapReplaceAddress, __func__, map, address);
}

API cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long,
                            cudaDriverEntryPointQueryResult* found) {
  REQUIRE(name, cudaErrorInvalidValue);
  TRY(answer(function, driver_function(name)));
  return offer(found, *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound), cudaSuccess;
}
API cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned, unsigned long long flags,
                                     cudaDriverEntryPointQueryResult* found) {
  return cudaGetDriverEntryPoint(name, function, flags, found);
}
DRIVER cuGetProcAddress(const char* name, void** function, int, cuuint64_t flags,
                        CUdriverProcAddressQueryResult* found) {
  return AS_DRIVER(
      cudaGetDriverEntryPoint(name, function, flags, reinterpret_cast<cudaDriverEntryPointQueryResult*>(found)));
}
