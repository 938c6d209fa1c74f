"""Pure functions from images to images and maps."""
