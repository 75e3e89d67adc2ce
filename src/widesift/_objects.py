"""What AnnData objects and data frames carry besides their values. anndata itself is never imported."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from widesift._messages import listing, quote

# Keys of a table's metadata. Genotypes count the first allele, and a site is "chromosome:position".
COUNTED_ALLELE, OTHER_ALLELE, SITE, LAYER = "counted_allele", "other_allele", "site", "layer"
VARIANT_KEYS = (COUNTED_ALLELE, OTHER_ALLELE, SITE)
_VARIANTS = "widesift_variants"


def is_anndata(X: Any) -> bool:
    return all(hasattr(type(X), name) for name in ("obs_names", "var_names", "X"))


def choose_matrix(
    source: str, layer: str | None, *, has_x: bool, has_raw: bool, layers: Sequence[str]
) -> str:
    """Return the matrix of an AnnData that `layer` means: "X", "raw", or "layers/" and a layer's name."""
    layer, places = layer or "X", {"X": "X"} if has_x else {}
    if has_raw:
        places[".raw" if "raw" in layers else "raw"] = "raw"
    if layer == "raw" and ".raw" in places:
        raise ValueError(
            f"{source} has both .raw and a layer named 'raw'; choose with --layer .raw or --layer layers/raw"
        )
    for name in sorted(layers):
        is_taken = name in places or (name == "raw" and has_raw)
        places[f"layers/{name}" if is_taken else name] = f"layers/{name}"
    if place := places.get(layer) or places.get(layer.removeprefix(".")):
        return place
    if layer not in places.values():
        raise ValueError(f"{source} has no matrix {quote(layer)}; give --layer one of {listing(places, 10)}")
    return layer


def trained_layer(metadata: Mapping[str, Any]) -> str | None:
    """The matrix that a model was fitted on. Its "raw" is `.raw` even where a layer has that name too."""
    return ".raw" if metadata.get(LAYER) == "raw" else metadata.get(LAYER)


def anndata_matrix(adata: Any, layer: str | None = None) -> tuple[Any, Any]:
    """Return one matrix of an AnnData, in memory unless it is a Dask array, and the frame of its features."""
    # `adata.raw` is taken too, and has no layers.
    values, layers = adata.X, [name for name in getattr(adata, "layers", ()) if name]
    has_raw = getattr(adata, "raw", None) is not None
    place = choose_matrix("the AnnData", layer, has_x=values is not None, has_raw=has_raw, layers=layers)
    if place != "X":
        values = adata.raw.X if place == "raw" else adata.layers[place.removeprefix("layers/")]
    if hasattr(values, "to_memory"):
        values = values.to_memory()
    elif not sparse.issparse(values) and type(values).__module__.startswith(("anndata", "h5py", "zarr")):
        values = np.asarray(values)
    return values, adata.raw.var if place == "raw" else adata.var


def unique_index(var: Any) -> Any:
    """Return the names of an AnnData's features, which must tell them apart."""
    if not var.index.is_unique:
        raise ValueError(
            f"the AnnData has several features named {quote(var.index[var.index.duplicated()][0])}; "
            "call adata.var_names_make_unique() first"
        )
    return var.index


def attach_variants(frame: Any, metadata: Mapping[str, Any]) -> None:
    """Let a frame of genotypes say what it counts: in one string, as pandas copies `attrs` at each step."""
    if COUNTED_ALLELE in metadata:
        rows = zip(frame.columns, *(metadata[key] for key in VARIANT_KEYS), strict=False)
        frame.attrs[_VARIANTS] = "\n".join(map("\t".join, rows))


def frame_variants(frame: Any) -> dict[str, list[str]]:
    """Return the alleles and the site of each column that a frame of genotypes still has."""
    if not (text := getattr(frame, "attrs", {}).get(_VARIANTS)):
        return {}
    known = {name: rest for name, *rest in (line.split("\t") for line in text.split("\n"))}
    if known.keys().isdisjoint(frame.columns):
        return {}
    rows = [known.get(name, [""] * len(VARIANT_KEYS)) for name in frame.columns]
    return dict(zip(VARIANT_KEYS, map(list, zip(*rows, strict=True)), strict=True))
