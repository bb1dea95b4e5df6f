// The last error, errors as text, and what is lacking.
#include "error_texts.h"
#include "host.h"

namespace warpwatch_host {

static ErrorText text_of(int code) {
  for (const ErrorText* text = error_texts; text->name; ++text)
    if (text->code == code) return *text;
  return {code, "unrecognized error code", "unrecognized error code"};
}

}  // namespace warpwatch_host

API cudaPeekAtLastError() { return cudaError_t(runtime::last_error()); }
API cudaGetLastError() { return cudaError_t(std::exchange(runtime::last_error(), 0)); }
EXPORTED const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }
EXPORTED const char* cudaGetErrorString(cudaError_t error) { return text_of(error).message; }

// See nvcc/libraries.py and nvcc/needs_stand_in.h.
EXPORTED void __cudaWarpwatchLacks(const char* library, const char* function) {
  device::lacks(std::string(library) + " (" + function + ")");
}
EXPORTED const char __cudaPtxNeedsTheStandIn_link_with_NVCC_or_with_the_libcudart_in_CUDA_HOME_lib64 = 0;
