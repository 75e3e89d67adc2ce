"""Write simulated files block by block, in little memory. Each writer returns its planted markers."""

from pathlib import Path

import numpy as np
import pandas as pd

N_SITES, N_TYPES, MARKERS_PER_TYPE, DENSITY = 20, 10, 3, 0.03
_LOW_BITS = np.uint64(0x5555_5555_5555_5555)


def write_bed(path: Path, n: int, p: int, seed: int) -> list[str]:
    """Cases and controls. Every allele has frequency 0.25, but the markers' have 0.4 in cases."""
    rng, width = np.random.Generator(np.random.SFC64(seed)), -(-n // 4)
    is_case, markers = np.arange(4 * width) % 2 == 1, np.sort(rng.choice(p, N_SITES, replace=False))
    with path.open("wb") as file:
        file.write(b"\x6c\x1b\x01")
        for start in range(0, p * width, 1 << 18):
            # A bit stands for a chromosome without the allele. A call is (both are so, either is so).
            bits = rng.bit_generator.random_raw(1 << 15) | rng.bit_generator.random_raw(1 << 15)
            one, other = bits & _LOW_BITS, bits >> np.uint64(1) & _LOW_BITS
            file.write((one & other | (one | other) << np.uint64(1)).view(np.uint8)[: p * width - start])
        for site in markers:
            calls = np.array([3, 2, 0], np.uint8)[rng.binomial(2, np.where(is_case, 0.4, 0.25))]
            file.seek(3 + int(site) * width)
            file.write(calls.reshape(-1, 4) @ np.array([1, 4, 16, 64], np.uint8))
    path.with_suffix(".bim").write_text("".join(f"1\trs{j}\t0\t{j + 1}\tA\tG\n" for j in range(p)))
    path.with_suffix(".fam").write_text("".join(f"f{i} s{i} 0 0 0 {1 + i % 2}\n" for i in range(n)))
    return [f"rs{j}" for j in markers]


def write_h5ad(path: Path, n: int, p: int, seed: int, chunked: bool = False) -> list[str]:
    """Counts as CSR. A cell has one gene of each run of 33: a marker, in 60% of the cells of its type."""
    import anndata
    import h5py

    rng, filled = np.random.Generator(np.random.SFC64(seed)), round(DENSITY * p)
    firsts, types = (np.arange(filled) * p // filled).astype(np.int32), rng.integers(N_TYPES, size=n)
    runs = rng.choice(filled, (N_TYPES, MARKERS_PER_TYPE), replace=False)
    levels = rng.geometric(0.6, 256).astype(np.float32)
    labels = pd.Categorical.from_codes(types, [f"type{k}" for k in range(N_TYPES)])
    with h5py.File(path, "w") as file:
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        X = file.create_group("X")
        X.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": (n, p)})
        X["indptr"] = np.arange(n + 1) * filled
        layout = {"maxshape": (None,)} if chunked else {}  # as anndata writes it
        data, indices = (
            X.create_dataset(k, (n * filled,), t, **layout) for k, t in (("data", "f4"), ("indices", "i4"))
        )
        for start in range(0, n, 1000):
            own = runs[types[start : start + 1000]]
            draws = np.frombuffer(rng.bytes(2 * len(own) * filled), np.uint8).reshape(2, len(own), filled)
            genes, counts = firsts + draws[0] % np.uint8(p // filled), levels.take(draws[1])
            cells, which = (rng.random(own.shape) < 0.6).nonzero()
            marked = cells, own[cells, which]
            genes[marked], counts[marked] = firsts[marked[1]], counts[marked] + 3
            span = slice(start * filled, start * filled + genes.size)
            data[span], indices[span] = counts.ravel(), genes.ravel()
        obs = pd.DataFrame({"type": labels}, [f"cell{i:012}-1" for i in range(n)])
        anndata.io.write_elem(file, "obs", obs)
        anndata.io.write_elem(file, "var", pd.DataFrame(index=[f"gene{j}" for j in range(p)]))
    return [f"gene{j}" for j in firsts[runs.ravel()]]


def write_dense(path: Path, n: int, p: int, seed: int) -> list[str]:
    """Normal noise in float32, as .npy or a compressed Zarr array, with a sheet of two classes beside it."""
    import zarr

    rng, step = np.random.default_rng(seed), 1000
    if path.suffix == ".npy":
        X = np.lib.format.open_memmap(path, "w+", np.float32, (n, p), fortran_order=True)
    else:
        X = zarr.open_array(path, mode="w", shape=(n, p), chunks=(n, step), dtype=np.float32)
    for start in range(0, p, step):
        X[:, start : start + step] = rng.standard_normal((min(step, p - start), n), np.float32).T
    pd.DataFrame({"class": np.resize(["a", "b"], n)}).to_csv(path.with_suffix(".csv"), index=False)
    return []
