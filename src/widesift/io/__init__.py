"""Read users' files and write results."""
