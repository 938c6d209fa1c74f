"""Fitted models: learning them, asking them, and keeping them in files."""
