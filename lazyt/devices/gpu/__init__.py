"""An NVIDIA GPU, through CuPy. Neither CuPy nor the CUDA lowering is imported until one is used."""
