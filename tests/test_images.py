import numpy as np
import pytest
from PIL import Image

from lmkjax import LmkjaxError
from lmkjax.data.images import find_images, read_image, stream_images

GREY = np.arange(0, 240, 10, dtype=np.uint8).reshape(4, 6)
RGB = np.dstack([GREY] * 3)
STORED = {
    1: GREY,
    2: GREY[:, ::-1],
    3: GREY[::-1, ::-1],
    4: GREY[::-1],
    5: GREY.T,
    6: np.rot90(GREY),
    7: GREY[::-1, ::-1].T,
    8: np.rot90(GREY, -1),
}


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_exif_orientation_is_made_upright(tmp_path, orientation, suffix):
    exif, path = Image.Exif(), tmp_path / f"a{suffix}"
    exif[0x0112] = orientation
    Image.fromarray(STORED[orientation]).convert("RGB").save(path, exif=exif)
    np.testing.assert_array_equal(read_image(path), RGB)
    with Image.open(path) as opened:
        np.testing.assert_array_equal(read_image(opened), RGB)


@pytest.mark.parametrize(
    ("mode", "name"),
    [("L", "a.PNG"), ("LA", "a.png"), ("RGBA", "a.webp"), ("P", "a.png"), ("CMYK", "a.tif")],
)
def test_every_mode_reads_as_rgb(tmp_path, mode, name):
    Image.fromarray(GREY).convert(mode).save(tmp_path / name, lossless=True)
    np.testing.assert_array_equal(read_image(tmp_path / name), RGB)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_16_bits_are_scaled(tmp_path, name):
    Image.fromarray(GREY.astype(np.uint16) * 257).save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name), RGB)


@pytest.mark.parametrize(
    ("array", "message"), [(RGB / 255, "float64"), (RGB.transpose(2, 0, 1), "shape")]
)
def test_an_ambiguous_array_is_refused(array, message):
    with pytest.raises(LmkjaxError, match=message):
        read_image(array)


def test_a_folder_gives_its_images_once_each(tmp_path):
    images = ["a.JPG", "b.c.png", "sub/é 猫.webp"]
    for name in [*images, ".DS_Store", "._a.jpg", "Thumbs.db", "notes.txt", "__MACOSX/x.jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    found = find_images([tmp_path, tmp_path / "sub", tmp_path / "a.JPG"])
    assert found == [tmp_path / name for name in images]


def test_broken_and_oversized_files_are_named_and_the_stream_goes_on(tmp_path):
    Image.effect_noise((64, 64), 50).save(tmp_path / "good.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "good.jpg").read_bytes()[:900])
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "huge.pgm").write_bytes(b"P5 20000 20000 255 ")
    names = ["cut.jpg", "empty.jpg", "gone.jpg", "huge.pgm", "good.jpg"]
    (chunk,) = stream_images(tmp_path / name for name in names)
    *faults, (_, good) = chunk
    causes = ["truncated", "empty", "No such file", "limit of 178956970 pixels"]
    for (path, error), cause in zip(faults, causes, strict=True):
        assert str(path) in str(error)
        assert cause in str(error)
    assert good.size == (64, 64)
