// With the real libcudart, a program of PTX would only say that there is no device. So each object needs a symbol that
// the stand-in alone has, and whose name is the advice that the linker or the loader then prints.
#if defined(__CUDACC__) && !defined(__CUDA_ARCH__)
extern "C" const char __cudaPtxNeedsTheStandIn_link_with_NVCC_or_with_the_libcudart_in_CUDA_HOME_lib64;
static const char* const __warpwatch_stand_in __attribute__((used)) =
    &__cudaPtxNeedsTheStandIn_link_with_NVCC_or_with_the_libcudart_in_CUDA_HOME_lib64;
#endif
