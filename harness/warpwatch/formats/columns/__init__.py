"""Gives each column of a table its role, by its heading, its cells and the flags, and turns lines into results."""
