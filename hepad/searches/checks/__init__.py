"""The checks of an excess. Each may flag it, but none removes it or changes its numbers."""
