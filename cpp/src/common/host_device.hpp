// Marks a function that both the host and a CUDA device may call.
#pragma once

#ifdef __CUDACC__
#define JUNTAS_HOST_DEVICE __host__ __device__
#else
#define JUNTAS_HOST_DEVICE
#endif
