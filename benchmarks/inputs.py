"""Large simulated inputs that are quick to make, and the files that hold them."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.problems import Floats, Labels

# PLINK's two bits for 0, 1 and 2 copies of the first allele.
BED_CODES = np.array([0b11, 0b10, 0b00], dtype=np.uint8)


def noise(n: int, p: int, n_classes: int, seed: int) -> tuple[NDArray[np.float32], Labels]:
    """Draw Gaussian values, and labels that are independent of them."""
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, p), dtype=np.float32), rng.permutation(np.arange(n) % n_classes)


def genotypes(n: int, p: int, seed: int) -> tuple[NDArray[np.int8], Labels]:
    """Draw allele counts, stored by columns, at frequencies of 5% to 50%, and two classes."""
    rng = np.random.default_rng(seed)
    frequency = rng.integers(13, 128, (p, 1), dtype=np.uint8)
    counts = np.zeros((p, n), dtype=np.int8)
    for _ in range(2):
        counts += rng.integers(0, 256, (p, n), dtype=np.uint8) < frequency
    return counts.T, rng.permutation(np.arange(n) % 2)


def write_bed(path: Path, counts: NDArray[np.int8], y: Labels) -> None:
    """Write a PLINK file set of cases and controls."""
    n, p = counts.shape
    codes = np.pad(BED_CODES[counts.T], ((0, 0), (0, -n % 4)))
    packed = codes[:, 0::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6
    path.write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    path.with_suffix(".bim").write_text("".join(f"1\trs{j}\t0\t{j + 1}\tA\tG\n" for j in range(p)))
    path.with_suffix(".fam").write_text("".join(f"F{i} S{i} 0 0 1 {k + 1}\n" for i, k in enumerate(y)))


def write_csv(path: Path, X: Floats, y: Labels) -> None:
    """Write samples in rows, with columns `sample` and `class`. Sample names start with the file's."""
    numbers = ",%.5g" * X.shape[1]
    with path.open("w") as file:
        print("sample", "class", *(f"g{j}" for j in range(X.shape[1])), sep=",", file=file)
        for i, (row, k) in enumerate(zip(X, y, strict=True)):
            print(f"{path.stem}{i},c{k}{numbers % tuple(row.tolist())}", file=file)
