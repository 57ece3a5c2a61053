"""One reader for each layout, and the function that runs them."""

from collections.abc import Callable, Mapping
from typing import Any

from setfr.datasets.folder import read_folder
from setfr.datasets.index import Index, build_index
from setfr.datasets.insightface import read_insightface
from setfr.datasets.layouts import Layout, Source, locate
from setfr.datasets.lfw import read_lfw
from setfr.datasets.listing import Listing
from setfr.datasets.manifest import read_manifest
from setfr.datasets.nist import read_ijba, read_nist
from setfr.datasets.ytf import read_ytf

_READERS: dict[str, Callable[[Layout, Source], Listing]] = {
    "folder": read_folder,
    "manifest": read_manifest,
    "lfw": read_lfw,
    "ytf": read_ytf,
    "ijba": read_ijba,
    "nist": read_nist,
    "insightface": read_insightface,
}
_PUBLISHED_PAIRS = {"lfw": 6_000, "ytf": 5_000, "ijbb": 8_010_270, "ijbc": 15_658_489}


def read_dataset(dataset: Mapping[str, Any], images: bool = True, training: bool = False) -> Index:
    """Read and check the dataset that a `dataset` section describes.

    With `images` false, no image needs to exist. A `training` dataset needs no protocol.
    """
    source = Source.from_settings(dataset, images)
    layout = locate(source)
    listing = _READERS[layout.kind](layout, source)
    index = build_index(listing, layout.root, images, training)
    published = _PUBLISHED_PAIRS.get(source.name)
    if not training and published not in (None, index.pairs.height):
        index.notes.append(
            f"This protocol has {index.pairs.height:,} pairs, and the published one has "
            f"{published:,}. The results are not comparable with published figures."
        )
    return index
