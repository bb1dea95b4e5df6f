"""Forms of PTX instructions, run alike on a GPU and in the emulator. bench/record_instructions.py records them."""
