"""Compares two builds by measuring them in turn, so that whatever drifts hits both alike."""
