"""The parts of a build: its commands, its Python environment, its kept tree, and what makes two the same."""
