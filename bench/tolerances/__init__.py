"""The operations of `tolerance_rules.py`, with their fair implementations and their planted bugs."""
