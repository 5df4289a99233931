// The real device code, compiled against this directory's cuda_runtime.h.
#include "search/cuda/device.cu"
