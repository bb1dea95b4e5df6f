"""What runs inside a cell: devices, checks and timers."""
