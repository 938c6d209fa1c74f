"""Windows, their distances, and the kernels made of them."""
