"""The studies' own parts: measurements and figures that one study, or a few, are made of."""
