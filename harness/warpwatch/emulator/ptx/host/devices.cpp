// There is one device. Its settings are kept for whoever asks, and change nothing.
#include <stdio.h>

#include "graph.h"

namespace warpwatch_host {

static unsigned device_flags;
static cudaFuncCache cache_preference;
// In the order of cudaLimit.
static size_t device_limits[] = {1024, 1 << 20, 8 << 20, 2, 2048, 64, 0};

static cudaError_t check_device(int device) { return status(device ? cudaErrorInvalidDevice : cudaSuccess); }

}  // namespace warpwatch_host

API cudaGetDeviceCount(int* count) { return answer(count, 1); }
API cudaGetDevice(int* device) { return answer(device, 0); }
API cudaSetDevice(int device) { return check_device(device); }
API cudaInitDevice(int device, unsigned, unsigned) { return check_device(device); }
API cudaChooseDevice(int* device, const cudaDeviceProp*) { return answer(device, 0); }
API cudaSetValidDevices(int* devices, int count) { return check_device(count > 1 || (count && devices[0])); }
API cudaSetDeviceFlags(unsigned flags) { return answer(&device_flags, flags); }
API cudaGetDeviceFlags(unsigned* flags) { return answer(flags, device_flags | cudaDeviceMapHost); }
API cudaRuntimeGetVersion(int* version) { return answer(version, CUDART_VERSION); }
API cudaDriverGetVersion(int* version) { return answer(version, CUDART_VERSION); }

API cudaDeviceSynchronize() {
  if (refuse_beside_capture(&legacy_stream())) return status(cudaErrorStreamCaptureUnsupported);
  return runtime::note_wait(), cudaSuccess;
}
API cudaDeviceReset() { return runtime::last_error() = 0, cudaSuccess; }
API cudaProfilerStart() { return cudaSuccess; }
API cudaProfilerStop() { return cudaSuccess; }
API cudaCtxResetPersistingL2Cache() { return cudaSuccess; }

API cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  REQUIRE(size_t(limit) < std::size(device_limits), cudaErrorUnsupportedLimit);
  return answer(&device_limits[limit], value);
}
API cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  REQUIRE(size_t(limit) < std::size(device_limits), cudaErrorUnsupportedLimit);
  return answer(value, device_limits[limit]);
}
API cudaDeviceSetCacheConfig(cudaFuncCache preference) { return answer(&cache_preference, preference); }
API cudaDeviceGetCacheConfig(cudaFuncCache* preference) { return answer(preference, cache_preference); }
API cudaDeviceSetSharedMemConfig(cudaSharedMemConfig) { return cudaSuccess; }
API cudaDeviceGetSharedMemConfig(cudaSharedMemConfig* banks) { return answer(banks, cudaSharedMemBankSizeFourByte); }

API cudaDeviceGetPCIBusId(char* id, int capacity, int device) {
  TRY(check_device(device));
  REQUIRE(id && capacity > 0, cudaErrorInvalidValue);
  return snprintf(id, capacity, "0000:00:00.0"), cudaSuccess;
}
API cudaDeviceGetByPCIBusId(int* device, const char* id) {
  REQUIRE(id, cudaErrorInvalidValue);
  TRY(check_device(id[strspn(id, "0:.")]));
  return answer(device, 0);
}

API cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  TRY(check_device(device | peer));
  return answer(can, 0);
}
API cudaDeviceEnablePeerAccess(int, unsigned) { return status(cudaErrorInvalidDevice); }
API cudaDeviceDisablePeerAccess(int) { return status(cudaErrorInvalidDevice); }
API cudaDeviceGetP2PAttribute(int*, cudaDeviceP2PAttr, int, int) { return status(cudaErrorInvalidDevice); }

#if CUDART_VERSION < 13000
API cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
API cudaThreadExit() { return cudaDeviceReset(); }
#endif
