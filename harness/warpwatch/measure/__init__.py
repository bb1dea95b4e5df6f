"""The Executor, which builds, measures and compares, and the ways of pairing two builds."""
