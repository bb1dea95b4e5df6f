// The types of cuBLAS or hipBLAS, so that a file which only mentions them builds. A call that would compute stops.
// WARPWATCH_BLAS(Create) is cublasCreate or hipblasCreate, and WARPWATCH_BLAS_CONSTANT the same in capitals.
#include "bfloat16.h"
#include "complex.h"

#ifndef WARPWATCH_BLAS_CALL
namespace warpwatch_emulator {
struct BlasContext { cudaStream_t stream; };
struct CallSite {
  Site site;
  template <class T> CallSite(T&&, Site site_ = {}) : site(site_) {}
};
}  // namespace warpwatch_emulator
#define WARPWATCH_TEXT(name) #name
#define WARPWATCH_LACKED(name)                                                                                    \
  template <class... Rest>                                                                                        \
  WARPWATCH_BLAS(Status_t) name(warpwatch_emulator::CallSite call, Rest&&...) {                                   \
    fail(call.site, "the emulator lacks the vendors' math libraries (%s). Give the code a portable path under "   \
                    "#ifdef __WARPWATCH_EMULATOR__", WARPWATCH_TEXT(name));                                       \
  }
#define WARPWATCH_BLAS_CALL(name) WARPWATCH_LACKED(WARPWATCH_BLAS(name))
#define WARPWATCH_BLAS_CALLS(name) \
  WARPWATCH_BLAS_CALL(S##name) WARPWATCH_BLAS_CALL(D##name) WARPWATCH_BLAS_CALL(C##name) WARPWATCH_BLAS_CALL(Z##name)
#endif

#define WARPWATCH_X WARPWATCH_BLAS_CONSTANT
typedef warpwatch_emulator::BlasContext* WARPWATCH_BLAS(Handle_t);
enum WARPWATCH_BLAS(Status_t) {
  WARPWATCH_X(STATUS_SUCCESS),
  WARPWATCH_X(STATUS_NOT_INITIALIZED),
  WARPWATCH_X(STATUS_ALLOC_FAILED),
  WARPWATCH_X(STATUS_INVALID_VALUE),
  WARPWATCH_X(STATUS_MAPPING_ERROR),
  WARPWATCH_X(STATUS_EXECUTION_FAILED),
  WARPWATCH_X(STATUS_INTERNAL_ERROR),
  WARPWATCH_X(STATUS_NOT_SUPPORTED),
  WARPWATCH_X(STATUS_ARCH_MISMATCH),
  WARPWATCH_X(STATUS_LICENSE_ERROR),
  WARPWATCH_X(STATUS_HANDLE_IS_NULLPTR),
  WARPWATCH_X(STATUS_INVALID_ENUM),
  WARPWATCH_X(STATUS_UNKNOWN)
};
enum WARPWATCH_BLAS(Operation_t) { WARPWATCH_X(OP_N), WARPWATCH_X(OP_T), WARPWATCH_X(OP_C) };
enum WARPWATCH_BLAS(FillMode_t) {
  WARPWATCH_X(FILL_MODE_LOWER),
  WARPWATCH_X(FILL_MODE_UPPER),
  WARPWATCH_X(FILL_MODE_FULL)
};
enum WARPWATCH_BLAS(DiagType_t) { WARPWATCH_X(DIAG_NON_UNIT), WARPWATCH_X(DIAG_UNIT) };
enum WARPWATCH_BLAS(SideMode_t) { WARPWATCH_X(SIDE_LEFT), WARPWATCH_X(SIDE_RIGHT) };
enum WARPWATCH_BLAS(PointerMode_t) { WARPWATCH_X(POINTER_MODE_HOST), WARPWATCH_X(POINTER_MODE_DEVICE) };
enum WARPWATCH_BLAS(Math_t) {
  WARPWATCH_X(DEFAULT_MATH),
  WARPWATCH_X(TENSOR_OP_MATH),
  WARPWATCH_X(PEDANTIC_MATH),
  WARPWATCH_X(TF32_TENSOR_OP_MATH)
};
enum WARPWATCH_BLAS(GemmAlgo_t) { WARPWATCH_X(GEMM_DEFAULT), WARPWATCH_X(GEMM_DEFAULT_TENSOR_OP) };
enum WARPWATCH_BLAS(ComputeType_t) {
  WARPWATCH_X(COMPUTE_16F),
  WARPWATCH_X(COMPUTE_32F),
  WARPWATCH_X(COMPUTE_32F_PEDANTIC),
  WARPWATCH_X(COMPUTE_32F_FAST_16F),
  WARPWATCH_X(COMPUTE_32F_FAST_16BF),
  WARPWATCH_X(COMPUTE_32F_FAST_TF32),
  WARPWATCH_X(COMPUTE_64F),
  WARPWATCH_X(COMPUTE_32I)
};

// A handle can be set up, so that a program gets as far as its own kernels.
#define WARPWATCH_BLAS_SETUP(name) inline WARPWATCH_BLAS(Status_t) WARPWATCH_BLAS(name)
WARPWATCH_BLAS_SETUP(Create)(WARPWATCH_BLAS(Handle_t)* handle) {
  return *handle = new warpwatch_emulator::BlasContext{}, WARPWATCH_X(STATUS_SUCCESS);
}
WARPWATCH_BLAS_SETUP(Destroy)(WARPWATCH_BLAS(Handle_t) handle) { return delete handle, WARPWATCH_X(STATUS_SUCCESS); }
WARPWATCH_BLAS_SETUP(SetStream)(WARPWATCH_BLAS(Handle_t) handle, cudaStream_t stream) {
  return handle->stream = stream, WARPWATCH_X(STATUS_SUCCESS);
}
WARPWATCH_BLAS_SETUP(GetStream)(WARPWATCH_BLAS(Handle_t) handle, cudaStream_t* stream) {
  return *stream = handle->stream, WARPWATCH_X(STATUS_SUCCESS);
}
WARPWATCH_BLAS_SETUP(SetMathMode)(WARPWATCH_BLAS(Handle_t), WARPWATCH_BLAS(Math_t)) {
  return WARPWATCH_X(STATUS_SUCCESS);
}
WARPWATCH_BLAS_SETUP(SetPointerMode)(WARPWATCH_BLAS(Handle_t), WARPWATCH_BLAS(PointerMode_t)) {
  return WARPWATCH_X(STATUS_SUCCESS);
}
WARPWATCH_BLAS_SETUP(SetWorkspace)(WARPWATCH_BLAS(Handle_t), void*, size_t) { return WARPWATCH_X(STATUS_SUCCESS); }
inline const char* WARPWATCH_BLAS(GetStatusString)(WARPWATCH_BLAS(Status_t) status) {
  return status ? "error" : "success";
}
inline const char* WARPWATCH_BLAS(StatusToString)(WARPWATCH_BLAS(Status_t) status) {
  return WARPWATCH_BLAS(GetStatusString)(status);
}
#undef WARPWATCH_X

WARPWATCH_BLAS_CALLS(axpy) WARPWATCH_BLAS_CALLS(copy) WARPWATCH_BLAS_CALLS(dot) WARPWATCH_BLAS_CALLS(scal)
WARPWATCH_BLAS_CALLS(nrm2) WARPWATCH_BLAS_CALLS(asum) WARPWATCH_BLAS_CALLS(swap) WARPWATCH_BLAS_CALLS(gemv)
WARPWATCH_BLAS_CALLS(ger) WARPWATCH_BLAS_CALLS(geam) WARPWATCH_BLAS_CALLS(syrk) WARPWATCH_BLAS_CALLS(trsm)
WARPWATCH_BLAS_CALLS(trsmBatched) WARPWATCH_BLAS_CALLS(getrfBatched) WARPWATCH_BLAS_CALLS(gemm)
WARPWATCH_BLAS_CALLS(gemmBatched) WARPWATCH_BLAS_CALLS(gemmStridedBatched) WARPWATCH_BLAS_CALL(Hgemm)
WARPWATCH_BLAS_CALL(HgemmBatched) WARPWATCH_BLAS_CALL(HgemmStridedBatched) WARPWATCH_BLAS_CALL(SgemmEx)
WARPWATCH_BLAS_CALL(GemmEx) WARPWATCH_BLAS_CALL(GemmBatchedEx) WARPWATCH_BLAS_CALL(GemmStridedBatchedEx)
WARPWATCH_BLAS_CALL(Isamax) WARPWATCH_BLAS_CALL(Idamax) WARPWATCH_BLAS_CALL(SetVector) WARPWATCH_BLAS_CALL(GetVector)
WARPWATCH_BLAS_CALL(SetMatrix) WARPWATCH_BLAS_CALL(GetMatrix)
#undef WARPWATCH_BLAS
#undef WARPWATCH_BLAS_CONSTANT
