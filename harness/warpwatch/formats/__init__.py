"""Reads and writes other tools' files. Each format has a module in readers/ or writers/."""
