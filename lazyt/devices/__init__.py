"""The places that hold arrays and run kernels, and transfers between them."""
