"""The search for the commit behind a change. It knows nothing of git or GPUs: it is handed one way to measure."""
