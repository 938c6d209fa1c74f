"""The sides of the cases that time other tools, or NumPy. None imports JAX."""
