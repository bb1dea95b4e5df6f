# Every folder with .cu files becomes one shared library: matmul/ gives $(OUT)/libmatmul.so.
#
#   make OUT=build GPUCXX=nvcc GPUFLAGS="-O3 -arch=sm_80 -Xcompiler -fPIC" [libmatmul.so]
#
# Warpwatch sets GPUCXX and GPUFLAGS for each cell. It keeps the objects, so an edit compiles only what includes it.

OUT ?= build
GPUCXX ?= nvcc
GPUFLAGS ?= -O3 -arch=sm_80 -Xcompiler -fPIC
WARPWATCH_BACKEND ?= $(if $(findstring nvcc,$(GPUCXX)),cuda,$(if $(findstring hipcc,$(GPUCXX)),rocm))
# Warpwatch takes all that it finds in its own folder for a product.
OBJECTS := $(if $(filter $(WARPWATCH_BUILD),$(OUT)),build,$(OUT))/objects

MAKEFLAGS += -j$(or $(WARPWATCH_JOBS),1) --no-builtin-rules

SOURCES := $(sort $(wildcard */*.cu))
HEADERS := $(sort $(wildcard *.h */*.h */*/*.h))
LIBRARIES := $(sort $(patsubst %/,lib%.so,$(dir $(SOURCES))))

TO_HOST_COMPILER := $(if $(filter cuda ptx,$(WARPWATCH_BACKEND)),-Xcompiler)
FLAGS := -std=c++17 -I. -Iinclude $(TO_HOST_COMPILER) -fvisibility=hidden

ifneq ($(findstring _90a,$(GPUFLAGS)),)
# Host code cannot tell sm_90a, which has wgmma, from sm_90.
FLAGS += -DKERNELS_SM_90A
else
SOURCES := $(filter-out %/warpgroup.cu,$(SOURCES))
endif

ifeq ($(WARPWATCH_BACKEND),cuda)
# ptxas takes a file's kernels side by side, and makes the same code. nvcc's own --split-compile makes other code.
FLAGS += $(shell $(GPUCXX) --version | grep -q 'release 1[3-9]' && echo -Xptxas=--split-compile=8)
endif

# hipcc's list of dependencies leaves out what only device code includes.
UNLISTED := $(if $(filter rocm,$(WARPWATCH_BACKEND)),$(HEADERS))

objects_of = $(patsubst %.cu,$(OBJECTS)/%.o,$(filter $1,$(SOURCES)))
library_objects = $(call objects_of,$1/%)
ALL_OBJECTS := $(call objects_of,%)

.PHONY: all always $(LIBRARIES)
.DELETE_ON_ERROR:
.SECONDEXPANSION:

all: $(LIBRARIES)

$(LIBRARIES): %: $(OUT)/%

$(LIBRARIES:%=$(OUT)/%): $(OUT)/lib%.so: $$(call library_objects,$$*)
	@mkdir -p "$(OUT)"
	$(GPUCXX) $(GPUFLAGS) $(FLAGS) -shared $^ -o "$@"

# An object whose list of dependencies is lost is compiled again.
$(ALL_OBJECTS): $(OBJECTS)/%.o: %.cu $(OBJECTS)/%.d $(UNLISTED) $(OBJECTS)/recipe Makefile
	@mkdir -p "$(@D)"
	$(GPUCXX) $(GPUFLAGS) $(FLAGS) -MMD -MP -MF $(@:.o=.d) -MT $@ -c $< -o $@

$(ALL_OBJECTS:.o=.d):

# Dates do not show a changed flag, a file that is gone, or a new header that hides another.
$(OBJECTS)/recipe: export RECIPE := $(GPUCXX) $(GPUFLAGS) $(FLAGS) $(SOURCES) $(HEADERS)
$(OBJECTS)/recipe: always
	@mkdir -p "$(@D)"
	@test -f $@ && test "$$(cat $@)" = "$$RECIPE" || printf %s "$$RECIPE" > $@

include $(wildcard $(ALL_OBJECTS:.o=.d))
