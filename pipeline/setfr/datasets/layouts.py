"""Where each dataset keeps its files. Nothing here opens them, or imports anything heavy."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from setfr.datasets.walk import entries, wrong_root
from setfr.errors import InputError


@dataclass(frozen=True)
class Layout:
    """A dataset as found on disk.

    `kind` names its reader, image paths are relative to `root`, `lists` holds the protocol's
    files by purpose, and `folders` are the folders whose images it may use.
    """

    kind: str
    root: Path
    lists: dict[str, Path] = field(default_factory=dict)
    folders: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Source:
    """The dataset settings, and whether the run needs images or only the protocol."""

    name: str
    root: Path
    images: bool = True
    manifest: Path | None = None
    pairs: Path | None = None
    fps: float = 5.0

    @classmethod
    def from_settings(cls, dataset: Mapping[str, Any], images: bool) -> "Source":
        """Check that the paths in a `dataset` section exist."""
        name = dataset["name"]
        if not dataset.get("root"):
            raise InputError(f"The {name} dataset needs a root. Set it to the data's folder.")
        root = Path(dataset["root"]).absolute()
        if not root.is_dir():
            problem = "is a file" if root.exists() else "does not exist"
            raise InputError(f"{root} {problem}. Set the {name} dataset's root to its folder.")
        named = {key: Path(dataset[key]) for key in ("manifest", "pairs") if dataset.get(key)}
        for key, path in named.items():
            if not path.is_file():
                raise InputError(f"{path} is not a file. Correct the dataset's {key} setting.")
        return cls(name, root, images, named.get("manifest"), named.get("pairs"), dataset.get("fps", cls.fps))


def locate(source: Source) -> Layout:
    """Find a dataset's files, or say what was looked for and what is there."""
    return _FINDERS[source.name](source)


def _first(paths: Iterable[Path]) -> Path | None:
    return next((path for path in paths if path.exists()), None)


def _table(root: Path, stem: str) -> Path | None:
    names = {f"{stem}.{suffix}" for suffix in ("csv", "tsv", "parquet")}
    found = [root / entry.name for entry in entries(root) if entry.name.lower() in names]
    if len(found) > 1:
        raise InputError(
            f"{root} holds both {found[0].name} and {found[1].name}. Name one in the dataset's {stem} setting."
        )
    return found[0] if found else None


def _own_pairs(source: Source) -> dict[str, Path]:
    pairs = source.pairs or _table(source.root, "pairs")
    return {"pairs": pairs} if pairs else {}


def _folder(source: Source) -> Layout:
    if not any(entry.is_dir() for entry in entries(source.root)):
        raise wrong_root(source.root, "a folder of photos or videos for each person")
    return Layout("folder", source.root, _own_pairs(source), (source.root,))


def _manifest(source: Source) -> Layout:
    manifest = source.manifest or _table(source.root, "manifest")
    if manifest is None:
        way_out = "Correct the dataset's root, or name the file in its manifest setting."
        raise wrong_root(source.root, "manifest.csv or manifest.parquet", way_out)
    return Layout("manifest", source.root, {"manifest": manifest} | _own_pairs(source))


def _lfw(source: Source) -> Layout:
    root = _first([source.root / "lfw"]) or source.root
    pairs = source.pairs or _first([root / "pairs.txt", root.parent / "pairs.txt"])
    if pairs is None:
        way_out = "Put LFW's pairs.txt there, or name it in the dataset's pairs setting."
        raise wrong_root(source.root, "pairs.txt, here and one folder up", way_out)
    if source.images and not any(entry.is_dir() for entry in entries(root)):
        raise wrong_root(root, "photos such as Aaron_Eckhart/Aaron_Eckhart_0001.jpg")
    return Layout("lfw", root, {"pairs": pairs}, (root,))


def _ytf(source: Source) -> Layout:
    names = ("frame_images_DB", "aligned_images_DB")
    root = source.root
    frames = root if root.name in names else _first(root / name for name in names)
    near = (root, root / "meta_data", root.parent)
    pairs = source.pairs or _first(folder / "splits.txt" for folder in near)
    if pairs is None:
        way_out = "Put YTF's splits.txt there, or name it in the dataset's pairs setting."
        raise wrong_root(root, "splits.txt, here, in meta_data/ and one folder up", way_out)
    if frames is None:
        if source.images:
            raise wrong_root(root, "frame_images_DB/ or aligned_images_DB/")
        return Layout("ytf", root, {"pairs": pairs})
    return Layout("ytf", frames, {"pairs": pairs}, (frames,))


def _whole(lists: Mapping[str, Path]) -> dict[str, Path]:
    """Files that only make sense together: all of them, or none."""
    absent = [path for path in lists.values() if not path.is_file()]
    if absent and len(absent) < len(lists):
        raise wrong_root(absent[0].parent, absent[0].name, "Restore it: the protocol needs it.")
    return {} if absent else dict(lists)


def _nist_images(source: Source, root: Path) -> tuple[Path, tuple[Path, ...]]:
    for base in (root / "images", root):
        folders = tuple(base / n for n in ("img", "frame", "frames") if (base / n).is_dir())
        if folders:
            return base, folders
    if source.images:
        raise wrong_root(root, "the images, in img/ and frames/ (or frame/), here or in images/")
    return root, ()


def _ijba(source: Source) -> Layout:
    for root in (source.root, source.root / "IJB-A", source.root / "IJBA"):
        lists: dict[str, Path] = {}
        for n in range(1, 11):
            verify, search = (root / f"IJB-A_{task}_sets" / f"split{n}" for task in ("11", "1N"))
            lists |= _whole(
                {
                    f"{n}/faces": verify / f"verify_metadata_{n}.csv",
                    f"{n}/pairs": verify / f"verify_comparisons_{n}.csv",
                }
            )
            lists |= _whole({f"{n}/{r}": search / f"search_{r}_{n}.csv" for r in _ROLES})
        if lists:
            base, folders = _nist_images(source, root)
            return Layout("ijba", base, lists, folders)
    raise wrong_root(source.root, "IJB-A_11_sets/split1/ and IJB-A_1N_sets/split1/")


def _search_lists(folder: Path, name: str) -> dict[str, Path]:
    """`<name>_1N_gallery_<gallery>.csv` and the mixed probes, under any release's prefix."""
    galleries = sorted(folder.glob(f"{name}_1N_gallery_[GS][12].csv"))
    if not galleries:
        return {}
    prefix, letter = galleries[0].name.split("_1N_")[0], galleries[0].stem[-2]
    lists = {f"gallery {letter}{n}": folder / f"{prefix}_1N_gallery_{letter}{n}.csv" for n in (1, 2)}
    return _whole(lists | {"probe": folder / f"{prefix}_1N_probe_mixed.csv"})


def _insightface(source: Source, root: Path) -> Layout | None:
    meta, name = root / "meta", source.name
    lists = _whole(
        {
            "faces": meta / f"{name}_face_tid_mid.txt",
            "points": meta / f"{name}_name_5pts_score.txt",
            "pairs": meta / f"{name}_template_pair_label.txt",
        }
    )
    if not lists:
        return None
    crops = root / "loose_crop"
    if source.images and not crops.is_dir():
        way_out = "Put the images there, or use encoder=precomputed, which needs none."
        raise wrong_root(root, "loose_crop/", way_out)
    return Layout("insightface", crops, lists | _search_lists(meta, name), (crops,))


def _nist_tests(folder: Path) -> dict[str, Path]:
    """IJB-C's current release, with a folder for each test."""
    one, many = folder / "test1", folder / "test4"
    lists = _whole(
        {
            "enrolled": one / "enroll_templates.csv",
            "verified": one / "verif_templates.csv",
            "pairs": one / "match.csv",
        }
    ) | _whole(
        {
            "gallery G1": many / "gallery_G1.csv",
            "gallery G2": many / "gallery_G2.csv",
            "probe": many / "probes.csv",
        }
    )
    metadata = _first([folder / "ijbc_metadata_with_age.csv", folder / "ijbc_metadata.csv"])
    return lists | {"metadata": metadata} if lists and metadata else lists


def _nist(source: Source, root: Path) -> Layout | None:
    for folder in (root / "protocols", root / "protocol", root / "protocols" / "archive"):
        lists = _nist_tests(folder) if source.name == "ijbc" else {}
        if not lists:
            lists = _search_lists(folder, source.name)
            pairs = _first(sorted(folder.glob(f"{source.name}_11_[GS]1_[GS]2_matches.csv")))
            if lists and pairs:
                lists["pairs"] = pairs
        if lists:
            base, folders = _nist_images(source, root)
            return Layout("nist", base, lists, folders)
    return None


def _ijb(source: Source) -> Layout:
    name, letter = source.name, source.name[-1].upper()
    for root in (source.root, source.root / f"IJB{letter}", source.root / f"IJB-{letter}"):
        if layout := _insightface(source, root) or _nist(source, root):
            return layout
    nist = "protocols/test1/match.csv" if name == "ijbc" else "protocol/ijbb_1N_gallery_S1.csv"
    raise wrong_root(
        source.root,
        f"meta/{name}_face_tid_mid.txt (insightface's layout) or {nist} (NIST's), here and in IJB{letter}/",
    )


_ROLES = ("gallery", "probe")
_FINDERS: dict[str, Callable[[Source], Layout]] = {
    "sample": _manifest,
    "folder": _folder,
    "manifest": _manifest,
    "lfw": _lfw,
    "ytf": _ytf,
    "ijba": _ijba,
    "ijbb": _ijb,
    "ijbc": _ijb,
}
