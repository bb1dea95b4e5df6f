"""The project file, the matrix and git."""
