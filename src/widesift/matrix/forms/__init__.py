"""The plain forms in which a storage hands out a block, and their compiled loops."""
