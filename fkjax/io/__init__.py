"""Host only: image files, data sets and model files."""
