"""The parts of an Op's case: its inputs, its launches, and their right answers."""
