"""What a recipe is, and the face-kernel recipe, on the host."""
