# Every folder with .cu files becomes one shared library: matmul/ gives $(OUT)/libmatmul.so.
#
#   make OUT=build GPUCXX=nvcc GPUFLAGS="-O3 -arch=sm_80 -Xcompiler -fPIC" [libmatmul.so]
#
# Warpwatch sets GPUCXX and GPUFLAGS for each cell.

OUT ?= build
GPUCXX ?= nvcc
GPUFLAGS ?= -O3 -arch=sm_80 -Xcompiler -fPIC
WARPWATCH_BACKEND ?= $(if $(findstring nvcc,$(GPUCXX)),cuda)

MAKEFLAGS += -j$(or $(WARPWATCH_JOBS),1)

FAMILIES := $(sort $(patsubst %/,%,$(dir $(wildcard */*.cu))))
LIBRARIES := $(FAMILIES:%=lib%.so)
HEADERS := $(wildcard */*.h */*/*.h)

TO_HOST_COMPILER := $(if $(filter cuda,$(WARPWATCH_BACKEND)),-Xcompiler)
FLAGS := -std=c++17 -I. -Iinclude $(TO_HOST_COMPILER) -fvisibility=hidden
# Host code cannot tell sm_90a, which has wgmma, from sm_90.
FLAGS += $(if $(findstring _90a,$(GPUFLAGS)),-DKERNELS_SM_90A)

.PHONY: all $(LIBRARIES)
.DELETE_ON_ERROR:
.SECONDEXPANSION:

all: $(LIBRARIES)

$(LIBRARIES): %: $(OUT)/%

$(OUT)/lib%.so: $$(wildcard $$*/*.cu) $(HEADERS) Makefile
	@mkdir -p "$(OUT)"
	$(GPUCXX) $(GPUFLAGS) $(FLAGS) -shared $(filter %.cu,$^) -o "$@"
