"""Reading and writing video through PyAV, a frame at a time."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from lmkjax.errors import LmkjaxError, needs_extra
from lmkjax.storage import atomic_write

SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts"}
)
MAX_PIXELS = 8192 * 8192
USUAL_RATE = Fraction(25)

_CONTAINERS = "mov,avi,matroska,mpeg,mpegts,mpegvideo,asf"
"""FFmpeg's names for those. Its other formats include playlists, which name further files."""
_CLOCK = Fraction(1, 90_000)


class Frame(NamedTuple):
    """A frame's number from 0, its time from the first, and the function that gives its image."""

    number: int
    seconds: float
    image: Callable[[], Image.Image]


def is_video(path: Path) -> bool:
    """Returns whether a file is named as a video."""
    return path.suffix.lower() in SUFFIXES


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with needs_extra("video", f"{path}: video"):
        import av
    try:
        options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"}
        with av.open(str(path.absolute()), options=options) as container:
            if not container.streams.video:
                raise LmkjaxError(f"{path}: has no video stream")
            stream: Any = container.streams.video[0]
            if not stream.codec_context:
                raise LmkjaxError(f"{path}: its codec is unknown; convert it to H.264")
            if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
                raise LmkjaxError(f"{path}: its frames exceed the limit of {MAX_PIXELS:,} pixels")
            yield stream
    except av.FFmpegError as error:
        raise LmkjaxError(f"{path}: damaged, or not a video: {error.strerror}") from None


def describe_video(path: Path) -> tuple[int, Fraction]:
    """Returns the count of frames that a file claims, or 0, and its frames a second."""
    with _opened(path) as stream:
        return stream.frames, stream.average_rate or USUAL_RATE


def read_frames(path: Path, broken: list[int] | None = None) -> Iterator[Frame]:
    """Yields the frames that decode. The others leave gaps, and their numbers go into `broken`."""
    broken = [] if broken is None else broken
    with _opened(path) as stream:
        stream.codec_context.thread_type = "AUTO"
        rate = float(stream.average_rate or USUAL_RATE)
        # AVI stores no times of display, and FFmpeg's stand-ins come out of order.
        timed = stream.container.format.name != "avi"
        due: list[int] = []
        number, start = 0, None
        for frame in _decoded(stream, due if timed else None):
            if frame is None:
                broken.append(number)
                number += 1
                continue
            # Frames come in the order of their times, so an earlier time has been passed over.
            while len(due) > 1 and frame.pts is not None and due[0] < frame.pts:
                heapq.heappop(due)
                broken.append(number)
                number += 1
            if due:
                heapq.heappop(due)
            seconds = frame.time if timed and frame.time is not None else number / rate
            start = seconds - number / rate if start is None else start
            yield Frame(number, seconds - start, partial(_upright, frame))
            number += 1
        if start is None:
            raise LmkjaxError(f"{path}: none of its frames can be decoded")
        broken += range(number, number + len(due))


def describe_broken(path: Path, broken: Sequence[int]) -> str:
    """Returns the message for a video's broken frames."""
    return f"{path}: {len(broken)} broken frames, from frame {broken[0]}"


def _decoded(stream: Any, due: list[int] | None) -> Iterator[Any]:
    """Yields a stream's frames, and keeps the times of the packets that it has read in a heap.

    Without a heap, a packet that fails yields `None`.
    """
    from av import FFmpegError

    for packet in stream.container.demux(stream):
        if due is not None and packet.pts is not None and packet.size and not packet.is_discard:
            heapq.heappush(due, packet.pts)
        try:
            yield from packet.decode()
        except FFmpegError:
            if due is None:
                yield None


def _upright(frame: Any) -> Image.Image:
    image = Image.fromarray(frame.to_ndarray(format="rgb24"))
    turns = round(frame.rotation / 90) % 4
    return image.rotate(90 * turns, expand=True) if turns else image


@contextmanager
def write_frames(path: Path, rate: Fraction) -> Iterator[Callable[[Image.Image, float], None]]:
    """Opens an H.264 file, and yields the function that adds an image at so many seconds."""
    import av

    with atomic_write(path, "wb") as file, av.open(file, "w", "mp4") as container:
        stream: Any = container.add_stream("h264", rate, {"preset": "veryfast", "crf": "20"})
        codec, last = stream.codec_context, -1
        codec.time_base = _CLOCK

        def add(image: Image.Image, seconds: float) -> None:
            nonlocal last
            if last < 0:  # H.264 wants even sides.
                codec.width, codec.height = (side + side % 2 for side in image.size)
            frame = av.VideoFrame.from_image(image)
            last = max(round(seconds / _CLOCK), last + 1)
            frame.pts, frame.time_base = last, _CLOCK
            container.mux(stream.encode(frame))

        yield add
        container.mux(stream.encode())
