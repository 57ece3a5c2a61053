#!/usr/bin/env python3
"""Write synthetic embeddings with the shape of IJB-C, in insightface's file layout.

usage: make_ijb_shaped.py OUT [--scale 1.0] [--seed 0] [--dim 512]

At scale 1 there are 3,531 gallery and 19,593 probe templates, about 480,000 faces and 15,658,489
pairs. Template sizes are drawn from IJB-B's real ones. OUT/features.npy holds one unnormalised
float32 row per line of OUT/IJBC/meta/ijbc_face_tid_mid.txt. There are no images: this is for speed,
memory and agreement with other tools, and says nothing about which pooling method is better.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("out", type=Path)
parser.add_argument("--scale", type=float, default=1.0)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--dim", type=int, default=512)
args = parser.parse_args()
rng = np.random.RandomState(args.seed)  # the legacy generator's stream is frozen across NumPy releases
meta = args.out / "IJBC" / "meta"
meta.mkdir(parents=True, exist_ok=True)

real = pl.read_csv(Path(__file__).parent / "ijbb_template_sizes.csv")
real_sizes = {role: real.filter(role=role)["faces"].to_numpy() for role in ("gallery", "probe")}
n_gallery, n_probe = round(3531 * args.scale), round(19593 * args.scale)
probe_sizes = np.round(rng.choice(real_sizes["probe"], n_probe) * 1.085).astype(int)
sizes = np.concatenate([rng.choice(real_sizes["gallery"], n_gallery), probe_sizes])
subject = np.concatenate([np.arange(n_gallery), rng.randint(n_gallery, size=n_probe)])
template_id = np.cumsum(rng.randint(1, 4, len(sizes)))

template = np.repeat(np.arange(len(sizes)), sizes)
starts_medium = (rng.rand(len(template)) < 0.15) | (template < n_gallery) | (np.diff(template, prepend=-1) > 0)
medium = np.cumsum(starts_medium) - 1
quality = rng.beta(2.0, 1.6, medium[-1] + 1).astype("f4")


def directions(n):
    return (rng.standard_normal((n, args.dim)) / args.dim**0.5).astype("f4")


identity = directions(n_gallery)
features = np.lib.format.open_memmap(args.out / "features.npy", "w+", "f4", (len(template), args.dim))
for rows in np.array_split(np.arange(len(template)), max(1, len(template) // 20000)):
    local = medium[rows] - medium[rows[0]]
    q = quality[medium[rows], None]
    face = q * identity[subject[template[rows]]] + 0.9 * directions(local[-1] + 1)[local] + 0.45 * directions(len(rows))
    features[rows] = face / np.linalg.norm(face, axis=1, keepdims=True) * (12 + 14 * q)
features.flush()

names = [f"{i + 1}.jpg" for i in range(len(template))]
plain = {"separator": " ", "include_header": False}
pl.DataFrame([names, template_id[template], medium + 1]).write_csv(meta / "ijbc_face_tid_mid.txt", **plain)
landmarks = np.array([46.0, 62.0, 87.8, 60.3, 68.9, 77.7, 52.2, 99.9, 86.5, 98.6]) + rng.randn(len(names), 10)
detector_score = np.where(rng.rand(len(names)) < 0.02, 0.1 + 0.8 * rng.rand(len(names)), 0.999)
pl.DataFrame([names, *landmarks.T, detector_score]).write_csv(
    meta / "ijbc_name_5pts_score.txt", float_precision=3, **plain
)

faces = pl.DataFrame({"TEMPLATE_ID": template_id[template], "SUBJECT_ID": subject[template] + 1, "FILENAME": names})
half = round(1772 * args.scale)
faces.filter(template < half).write_csv(meta / "ijbc_1N_gallery_G1.csv")
faces.filter((template >= half) & (template < n_gallery)).write_csv(meta / "ijbc_1N_gallery_G2.csv")
faces.filter(template >= n_gallery).write_csv(meta / "ijbc_1N_probe_mixed.csv")

per_probe = min(round(15658489 * args.scale) // n_probe + 1, n_gallery)
step = np.cumsum(rng.randint(1, n_gallery // per_probe + 1, (n_probe, per_probe)), axis=1)
gallery = ((subject[n_gallery:, None] + step - step[:, :1]) % n_gallery).ravel()[: round(15658489 * args.scale)]
probe = np.repeat(np.arange(n_gallery, len(sizes)), per_probe)[: len(gallery)]
label = (subject[gallery] == subject[probe]).astype("i1")
pairs = pl.DataFrame([template_id[gallery], template_id[probe], label]).sort("column_0", "column_1")
pairs.write_csv(meta / "ijbc_template_pair_label.txt", **plain)
print(f"{len(sizes)} templates, {len(names)} faces, {len(label)} pairs of which {label.sum()} are genuine")
