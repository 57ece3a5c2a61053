"""IJB-B and IJB-C, in insightface's layout or else in NIST's."""

from dataclasses import replace

from setfr.datasets.layouts import insightface, nist
from setfr.datasets.layouts.base import Layout, Source
from setfr.datasets.walk import wrong_root

_PUBLISHED_PAIRS = {"ijbb": 8_010_270, "ijbc": 15_658_489}


def find(source: Source) -> Layout:
    name, letter = source.name, source.name[-1].upper()
    for root in (source.root, source.root / f"IJB{letter}", source.root / f"IJB-{letter}"):
        if layout := insightface.find_in(source, root) or nist.find_in(source, root):
            return replace(layout, published_pairs=_PUBLISHED_PAIRS[name])
    nists = "protocols/test1/match.csv" if name == "ijbc" else "protocol/ijbb_1N_gallery_S1.csv"
    raise wrong_root(
        source.root,
        f"meta/{name}_face_tid_mid.txt (insightface's layout) or {nists} (NIST's), here and in IJB{letter}/",
    )
