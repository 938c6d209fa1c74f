"""The flagfiles that are installed with the studies."""
