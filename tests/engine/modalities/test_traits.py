"""The traits of texts and images, which checks treat as columns."""

import numpy as np
import pandas as pd
import pytest

from tests.support.images import save_images
from tests.support.models import two_classes
from xdl_monitor.audit.in_memory import load_from_memory
from xdl_monitor.modalities.text.languages import language_of


def traits(kind, frame, **settings):
    def model(rows):
        return two_classes(np.full(len(rows), 0.4))

    inputs = load_from_memory(model, frame, {"traffic": {"kind": kind}, **settings})
    cells = {name: column.cells() for name, column in inputs.traffic.traits.items()}
    return pd.DataFrame(cells, index=inputs.traffic.sample.ids).sort_index()


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("The parcel came late, and it was broken.", "English"),
        ("Das Paket kam spät und war nicht heil.", "German"),
        ("Le colis est arrivé en retard et il est cassé.", "French"),
        ("El paquete llegó tarde y está roto.", "Spanish"),
        ("Посылка пришла поздно, и это очень плохо.", "Russian"),
        ("荷物が遅れて届きました", "Japanese"),
        ("包裹到得太晚了 (iPhone)", "Chinese"),
        ("12345", "unknown"),
    ],
)
def test_a_language_is_told_by_its_script_or_its_function_words(text, language):
    assert language_of(text) == language


def test_a_texts_traits_are_named_after_its_column():
    found = traits("text", pd.DataFrame({"text": ["It is OK", "c'est le 12"]}))
    assert found.to_dict("list") == {
        "text length in characters": [8, 11],
        "text length in words": [3, 3],
        "text language": ["English", "French"],
        "text share of capitals": [0.375, 0],
        "text share of digits": [0, 0.182],
    }


def test_an_image_has_the_size_of_its_file_and_the_light_of_its_pixels(tmp_path):
    red, grey = np.full((20, 30, 3), (255, 0, 0), np.uint8), np.full((8, 8, 3), 51, np.uint8)
    paths = save_images([red, grey], tmp_path)
    found = traits("image", pd.DataFrame({"path": paths}), model={"size": [8, 8]})
    assert found.to_dict("list") == {
        "image width": [30, 8],
        "image height": [20, 8],
        "image compression": [0, 0],
        "image brightness": [0.299, 0.2],
        "image contrast": [0, 0],
        "image sharpness": [0, 0],
        "image saturation": [1, 0],
        "image warmth": [1, 0],
    }


def test_a_sticker_gives_a_grey_image_no_colour(tmp_path):
    image = np.full((16, 16, 3), 51, np.uint8)
    image[:4, :4] = 255, 220, 0
    found = traits("image", pd.DataFrame({"path": save_images([image], tmp_path)}))
    assert found[["image saturation", "image warmth"]].to_numpy().tolist() == [[0, 0]]
