#!/usr/bin/env python3
"""IJB-C metrics from stored embeddings, the straightforward way: the yardstick for speed and a second opinion.

usage: plain_baseline.py DIR        (DIR as written by make_ijb_shaped.py; prints JSON)

It takes the same steps as the common evaluation scripts: one template at a time, one dot product
per pair, a full ROC curve, one sort per probe. Pooling is the `insightface` recipe.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

started, root = time.perf_counter(), Path(sys.argv[1])
meta = root / "IJBC" / "meta"
faces = pd.read_csv(meta / "ijbc_face_tid_mid.txt", sep=" ", names=["name", "template", "media"])
pairs = pd.read_csv(meta / "ijbc_template_pair_label.txt", sep=" ", names=["a", "b", "same"])
detector_score = pd.read_csv(meta / "ijbc_name_5pts_score.txt", sep=" ", header=None).iloc[:, -1].to_numpy("f4")
features = np.load(root / "features.npy") * detector_score[:, None]
template, media = faces["template"].to_numpy(), faces["media"].to_numpy()


def pool(ids):
    pooled = np.zeros((len(ids), features.shape[1]))
    for row, one in enumerate(ids):
        members = np.flatnonzero(template == one)
        for medium in np.unique(media[members]):
            pooled[row] += features[members[media[members] == medium]].mean(0)
    return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)


def search_list(name):
    table = pd.read_csv(meta / f"ijbc_1N_{name}.csv").drop_duplicates("TEMPLATE_ID")
    return pool(table["TEMPLATE_ID"]), table["SUBJECT_ID"].to_numpy()


ids = np.unique(template)
pooled, left, right = pool(ids), np.searchsorted(ids, pairs["a"]), np.searchsorted(ids, pairs["b"])
blocks = range(0, len(pairs), 10_000)
scores = np.concatenate([(pooled[left[i : i + 10_000]] * pooled[right[i : i + 10_000]]).sum(1) for i in blocks])
far, tar, _ = roc_curve(pairs["same"], scores, drop_intermediate=False)
tar_at_far = {f"1e-{k}": float(tar[far <= 10.0**-k].max()) for k in range(6, 0, -1)}

probes, probe_subject = search_list("probe_mixed")
ranks, tpir = [], {"1e-2": 0.0, "1e-1": 0.0}
for name in ("gallery_G1", "gallery_G2"):
    gallery, gallery_subject = search_list(name)
    similarity, mated = probes @ gallery.T, np.isin(probe_subject, gallery_subject)
    rank = np.array(
        [
            np.flatnonzero(gallery_subject[np.argsort(-s)] == who)[0] + 1
            for s, who in zip(similarity[mated], probe_subject[mated], strict=True)
        ]
    )
    ranks.extend(rank)
    strangers = np.sort(similarity[~mated].max(1))[::-1]
    for rate in tpir:
        threshold = strangers[int(len(strangers) * float(rate))]
        tpir[rate] += float(((rank == 1) & (similarity[mated].max(1) > threshold)).mean()) / 2

rank_rates = {str(k): float(np.mean(np.array(ranks) <= k)) for k in (1, 5, 10)}
print(
    json.dumps(
        {
            "tar_at_far": tar_at_far,
            "rank": rank_rates,
            "tpir_at_fpir": tpir,
            "seconds": round(time.perf_counter() - started, 1),
        }
    )
)
