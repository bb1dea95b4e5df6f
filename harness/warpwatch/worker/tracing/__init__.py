"""What one launch does beside taking time: its kernels, memory and waits. Each way to see that has a module."""
