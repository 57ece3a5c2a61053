"""Small trees in each benchmark's layout, with two of the sample's people side by side in every image."""

import pytest
from PIL import Image

from setfr.faces.locate import Wanted, locate
from setfr.faces.mtcnn import Mtcnn
from setfr_stages.storage.template import template_root

SAMPLE = template_root() / "data_manifests/sample/images"
WIDTH = 124  # of a sample image; the first person stands left of this, the second right
HEADER = "TEMPLATE_ID,SUBJECT_ID,FILE,MEDIA_ID,SIGHTING_ID,FACE_X,FACE_Y,FACE_WIDTH,FACE_HEIGHT\n"
LEFT, RIGHT = "1,1,img/1.JPG,1,1,22,30,80,95\n", "2,2,img/1.JPG,1,2,146,30,80,95\n"
TREES = {
    "ijba": {
        "IJB-A_11_sets/split1/verify_metadata_1.csv": HEADER + LEFT + RIGHT,
        "IJB-A_11_sets/split1/verify_comparisons_1.csv": "1,2\n",
        "img/1.jpg": None,
    },
    "ijbb": {
        "protocol/ijbb_1N_gallery_S1.csv": HEADER + LEFT,
        "protocol/ijbb_1N_gallery_S2.csv": HEADER + RIGHT,
        "protocol/ijbb_1N_probe_mixed.csv": HEADER + RIGHT,
        "images/img/1.JPG": None,
    },
    "ijbc": {
        "protocols/test1/enroll_templates.csv": HEADER + LEFT,
        "protocols/test1/verif_templates.csv": HEADER + RIGHT,
        "protocols/test1/match.csv": "1,2\n",
        "images/img/1.JPG": None,
    },
    "ytf": {
        "splits.txt": "1, 1, Al/0, Bo/0, 0\n",
        "frame_images_DB/Al.labeled_faces.txt": "Al\\0\\0.1.jpg,0,62,78,90,90,0.0,1\n",
        "frame_images_DB/Bo.labeled_faces.txt": "Bo\\0\\0.1.jpg,0,186,78,90,90,0.0,1\n",
        "frame_images_DB/Al/0/0.1.jpg": None,
        "frame_images_DB/Bo/0/0.1.jpg": None,
    },
}


@pytest.mark.parametrize("name", TREES)
def test_each_box_leads_the_detector_to_its_own_person(name, write, read):
    both = Image.new("L", (2 * WIDTH, 144))
    for position, person in enumerate(("s15", "s16")):
        both.paste(Image.open(SAMPLE / f"{person}a_photo1.jpg"), (position * WIDTH, 0))
    for file, text in TREES[name].items():
        path = write(file, text or "")
        if text is None:
            both.save(path)
    index = read(name, images=True)
    rows = index.faces.select("path", "left", "top", "right", "bottom").rows()
    first, second = locate(Mtcnn(), [Wanted(str(index.root / path), box=tuple(box)) for path, *box in rows], 1600)
    assert first.status == second.status == "detected"
    assert first.points[:, 0].max() < WIDTH < second.points[:, 0].min()
