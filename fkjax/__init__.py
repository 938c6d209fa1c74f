"""Face kernels in JAX."""
