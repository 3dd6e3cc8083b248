"""RootSIFT samplers, written once and compiled by Numba for the CPU and for CUDA."""
