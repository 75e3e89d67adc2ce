"""Quicker ways than the plain count, each for one kind of data. `counts.KERNELS` lists them."""
