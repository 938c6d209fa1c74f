"""From images to scores as pure functions: what a recipe is, and the face-kernel recipes."""
