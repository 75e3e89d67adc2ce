"""Which axis holds the samples, which column names what, and joining a sheet."""
