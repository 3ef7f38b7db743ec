"""Predicting for files, folders and video, in bounded memory."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain, count, groupby
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from lmkjax import devices
from lmkjax.data import video
from lmkjax.data.box_files import read_boxes
from lmkjax.data.folders import Paths
from lmkjax.data.images import Decoded, find_images, stream_images
from lmkjax.data.streams import chunked, in_background, map_ahead
from lmkjax.errors import LmkjaxError
from lmkjax.inference.model import Asked, Model, checked_boxes
from lmkjax.inference.model_file import load
from lmkjax.inference.tracking import Tracker
from lmkjax.inference.writers import Prediction, writer_for
from lmkjax.progress import progress_bar
from lmkjax.report.overlays import draw_faces
from lmkjax.storage import PathLike, atomic_write

logger = logging.getLogger(__name__)

FOLDER = "predictions"
CHUNK_FRAMES = 8


@dataclass
class Tally:
    """What `predict` did: where it wrote, how much, and why each other input was skipped."""

    out: Path
    overlays: Path | None
    images: int = 0
    frames: int = 0
    faces: int = 0
    skipped: list[str] = field(default_factory=list)


def predict(
    inputs: Paths,
    *,
    out: PathLike | None = None,
    model: Model | PathLike | None = None,
    boxes: PathLike | None = None,
    overlays: PathLike | None = None,
    smooth: bool = True,
) -> Tally:
    """Writes the points of many images and videos to a file. Those that cannot be read are skipped.

    Args:
        inputs: Images, videos and folders.
        out: A `.json` (COCO keypoints) or `.csv` file. Without it, JSON and overlays go into a new
            folder, `predictions`.
        model: A model or its file; by default the bundled one, of human faces.
        boxes: `find`, `whole` for one face an image, or a file of boxes. By default `find` if the
            model has a finder, and else `whole`.
        overlays: A folder for copies of the inputs with their points drawn.
        smooth: Whether to take the jitter out of a video's points.
    """
    if out is None:
        names = chain([FOLDER], (f"{FOLDER}-{number}" for number in count(2)))
        folder = next(Path(name) for name in names if not Path(name).exists())
        out, overlays = folder / "points.json", overlays or folder
    if not (paths := find_images(inputs)):
        raise LmkjaxError("no images to predict for")
    videos = list(filter(video.is_video, paths))
    tally = Tally(Path(out), Path(overlays) if overlays else None)
    write, given = writer_for(tally.out, bool(videos)), None
    if boxes and boxes not in ("find", "whole"):
        if tally.out.resolve() == Path(boxes).resolve():
            raise LmkjaxError(f"{out}: is the file of boxes, and would be overwritten")
        if videos:
            raise LmkjaxError(f"{videos[0]}: a video takes --boxes find or whole, not a file")
        given, boxes = read_boxes(Path(boxes), paths), None
    loaded = model if isinstance(model, Model) else load(model)
    root = Path(os.path.commonpath([os.path.normpath(p.absolute().parent) for p in paths]))
    job = _Job(loaded, loaded.mode(str(boxes) if boxes else None), given, smooth, root, tally)
    predictions = job.predictions(paths)
    # Nothing is made on the disk before the first input has been read.
    first = next(predictions)
    with atomic_write(tally.out) as file:
        write(file, loaded.scheme, chain([first], predictions))
    return tally


@dataclass(frozen=True)
class _Job:
    model: Model
    mode: Literal["find", "whole"]
    given: Mapping[Path, np.ndarray] | None
    smooth: bool
    root: Path
    tally: Tally

    def predictions(self, paths: Sequence[Path]) -> Iterator[Prediction]:
        for moving, group in groupby(paths, video.is_video):
            files = list(group)
            parts = map(self._video, files) if moving else [self._images(files)]
            for prediction in chain.from_iterable(parts):
                self.tally.frames += moving
                self.tally.images += not moving
                self.tally.faces += len(prediction.faces)
                yield prediction
        if not (self.tally.images or self.tally.frames):
            raise LmkjaxError(f"none of the {len(paths)} inputs could be used; nothing was written")

    def _skip(self, error: LmkjaxError) -> None:
        logger.warning("Skipped %s", error)
        self.tally.skipped.append(str(error))

    def _overlay(self, path: Path, suffix: str) -> Path | None:
        folder = self.tally.overlays
        return folder and folder / f"{os.path.relpath(path, self.root)}.overlay{suffix}"

    def _images(self, paths: Sequence[Path]) -> Iterator[Prediction]:
        with progress_bar("predict", len(paths)) as advance:
            for done, faults in map_ahead(self._chunk, stream_images(paths), devices.feeders()):
                for fault in faults:
                    self._skip(fault)
                advance(len(done) + len(faults))
                yield from done

    def _chunk(self, chunk: Sequence[Decoded]) -> tuple[list[Prediction], list[LmkjaxError]]:
        asked: list[Asked] = []
        images, faults, done = {}, [], []
        for path, image in chunk:
            try:
                if isinstance(image, LmkjaxError):
                    raise image
                given = self.given
                asked.append(checked_boxes(given[path], image, str(path)) if given else self.mode)
                images[path] = image
            except LmkjaxError as error:
                faults.append(error)
        found = self.model.predict_many(list(images.values()), asked)
        for (path, image), faces in zip(images.items(), found, strict=True):
            done.append(Prediction(path, image.size, faces))
            if overlay := self._overlay(path, ".jpg"):
                with atomic_write(overlay, "wb") as file:
                    drawn = draw_faces(image, faces, self.model.scheme)
                    drawn.save(file, "JPEG", quality=92, subsampling=0)
        return done, faults

    def _video(self, path: Path) -> Iterator[Prediction]:
        try:
            claimed, rate = video.describe_video(path)
        except LmkjaxError as error:
            return self._skip(error)
        broken: list[int] = []

        def decoded() -> Iterator[tuple[video.Frame, Image.Image]]:
            try:
                yield from ((frame, frame.image()) for frame in video.read_frames(path, broken))
            except LmkjaxError as error:
                self._skip(error)

        tracker, overlay = Tracker(self.model, self.mode, self.smooth), self._overlay(path, ".mp4")
        record: Callable[[Image.Image, float], None] | None = None
        with ExitStack() as stack:
            advance = stack.enter_context(progress_bar(path.name, claimed or None))
            for chunk in chunked(in_background(decoded(), CHUNK_FRAMES), lambda _: 1, CHUNK_FRAMES):
                found = tracker.update_many([image for _, image in chunk])
                for (frame, image), faces in zip(chunk, found, strict=True):
                    if overlay:
                        record = record or stack.enter_context(video.write_frames(overlay, rate))
                        record(draw_faces(image, faces, self.model.scheme), frame.seconds)
                    yield Prediction(path, image.size, faces, frame.number, frame.seconds)
                advance(len(chunk))
        if broken:
            self._skip(LmkjaxError(video.describe_broken(path, broken)))
