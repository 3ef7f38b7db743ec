"""Finding and decoding images. Whatever was stored, the result is upright 8-bit RGB."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from lmkjax.data import containers
from lmkjax.data.folders import Paths, as_paths, walk
from lmkjax.data.streams import chunked, map_ahead
from lmkjax.data.video import is_video
from lmkjax.errors import LmkjaxError
from lmkjax.storage import PathLike

logger = logging.getLogger(__name__)

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".tif", ".tiff", ".bmp", ".ppm", ".pgm"}
)
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "PPM")
CHUNK_IMAGES = 64
CHUNK_PIXELS = 64_000_000

ImageSource = PathLike | Image.Image | np.ndarray
Decoded = tuple[Path, Image.Image | LmkjaxError]
"""A file with its image, or with the reason why it has none."""


def is_image(path: Path) -> bool:
    """Returns whether a file is named as an image."""
    return path.suffix.lower() in SUFFIXES


def find_images(paths: Paths, without: Path | None = None) -> list[Path]:
    """Returns the named files and the images in the named folders, zips and data sets, once each.

    A folder without images gives its videos. The subfolder `without` is passed over.
    """
    found: dict[Path, Path] = {}
    for path in as_paths(paths):
        packed = containers.is_container(path)
        if packed or path.is_dir():
            files = containers.members(path) if packed else list(walk(path, without))
            images = list(filter(is_image, files))
            videos = [] if packed else list(filter(is_video, files))
            if images and videos:
                logger.info("%s: left out its %d videos; name them to use them.", path, len(videos))
            if not (images := images or videos):
                raise LmkjaxError(f"{path}: no images ({', '.join(sorted(SUFFIXES))}) in it")
        elif is_image(path) or path.exists():
            images = [path]
        else:
            raise LmkjaxError(f"{path}: no such file or folder")
        for image in images:
            found.setdefault(image.resolve(), image)
    return list(found.values())


def read_image(source: ImageSource) -> Image.Image:
    """Returns the upright RGB image of a file, a PIL image or an array of 8 or 16 bits."""
    if isinstance(source, Image.Image):
        return _as_rgb(ImageOps.exif_transpose(source))
    if hasattr(source, "__array__"):
        return _from_array(np.asarray(source))
    with _opened(source) as image:
        ImageOps.exif_transpose(image, in_place=True)
        return _as_rgb(image)


def image_size(path: Path) -> tuple[int, int]:
    """Returns a file's upright width and height, from its header."""
    with _opened(path) as image:
        # Pillow turns the size of a TIFF by itself.
        turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return (image.height, image.width) if turned else image.size


@contextmanager
def _opened(path: PathLike) -> Iterator[Image.Image]:
    try:
        with Image.open(containers.readable(Path(path)), formats=FORMATS) as image:
            yield image
    except UnidentifiedImageError:
        raise LmkjaxError(f"{path}: empty, or not an image ({', '.join(FORMATS)})") from None
    except Exception as error:  # Pillow's decoders meet damaged files with errors of every kind.
        raise LmkjaxError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def stream_images(
    paths: Iterable[Path], source: Callable[[Path], ImageSource] = Path
) -> Iterator[list[Decoded]]:
    """Decodes files in the background, and yields them in order in chunks of bounded memory.

    `source` gives what to decode for a path, if that is not the file itself.
    """

    def decode(path: Path) -> Decoded:
        try:
            return path, read_image(source(path))
        except LmkjaxError as error:
            return path, error

    def cost(decoded: Decoded) -> int:
        _, image = decoded
        pixels = image.width * image.height if isinstance(image, Image.Image) else 0
        return max(pixels, CHUNK_PIXELS // CHUNK_IMAGES)

    return chunked(map_ahead(decode, paths), cost, CHUNK_PIXELS)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.format == "PPM" and image.mode == "I":  # Pillow widens these 16 bits to 32.
        image = image.convert("I;16")
    if image.mode.startswith(("I", "F")):
        return _from_array(np.asarray(image))
    if image.mode == "P":
        image = image.convert("RGBA")
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(pixels: np.ndarray) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if not (pixels.size and (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4))):
        raise LmkjaxError(f"an image must have shape [height, width, 3], not {pixels.shape}")
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize == 2:
        pixels = np.rint(pixels / np.float32(257)).astype(np.uint8)
    if pixels.dtype != np.uint8:
        raise LmkjaxError(f"pixels of type {pixels.dtype} have no fixed range; use uint8 or uint16")
    return Image.fromarray(pixels).convert("RGB")
