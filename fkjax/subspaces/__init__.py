"""Subspaces and classifiers, usable on any kernel matrix."""
