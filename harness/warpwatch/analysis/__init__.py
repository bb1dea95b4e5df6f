"""Pure functions on numbers: verdicts, change points and the bisection search."""
