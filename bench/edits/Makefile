# libNAME-N.so has edit N of NAME.cu.
MAKEFLAGS += -j$(or $(WARPWATCH_JOBS),1)
all: $(foreach n,0 1 2 3 4 5 6,$(patsubst %.cu,$(OUT)/lib%-$(n).so,$(wildcard *.cu)))
$(OUT)/lib%.so:
	$(GPUCXX) $(GPUFLAGS) -std=c++17 -w -cudart shared -DEDIT=$(lastword $(subst -, ,$*)) -shared $(firstword $(subst -, ,$*)).cu -o $@
