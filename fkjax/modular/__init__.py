"""One subspace per module of the face, and votes among them."""
