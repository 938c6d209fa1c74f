"""The host layer that turns a recipe and labelled images into a model."""
