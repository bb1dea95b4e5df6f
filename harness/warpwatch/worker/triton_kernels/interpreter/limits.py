"""The two reasons for which a launch is not interpreted to its end."""


class KernelError(Exception):
    """The kernel does what is wrong on a GPU too."""


class UnsupportedError(Exception):
    """The interpreter lacks something. The message names it."""
