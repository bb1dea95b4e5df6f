"""What a benchmark author imports."""
