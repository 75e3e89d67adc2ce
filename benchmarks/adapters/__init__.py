"""One adapter a solver. They run in the peers' own environments, so they import only NumPy and SciPy."""
