"""Plugins for asv and pytest."""
