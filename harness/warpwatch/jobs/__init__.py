"""One module for each command. A job calls the other layers in turn, and has no rules of its own."""
