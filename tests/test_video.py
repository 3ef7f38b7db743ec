import csv
import json
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import lmkjax
from lmkjax import LmkjaxError
from lmkjax.core.smoothing import smooth
from lmkjax.data.drawn import draw_face
from lmkjax.data.video import read_frames, write_frames


def film(path, images, codec="h264", rotation=0):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 25)
        context = stream.codec_context
        context.width, context.height = images[0].size
        context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        context.bit_rate = 4_000_000
        if rotation:
            stream.set_display_rotation(rotation)
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    return path


def greys(count):
    return [Image.new("RGB", (64, 48), (10 * number,) * 3) for number in range(count)]


def shown(frames):
    return [(f.number, round(np.mean(f.image()) / 10), round(25 * f.seconds)) for f in frames]


def smoothed(raws, side=100.0):
    state, points = None, []
    for raw in raws:
        state = smooth(state, raw, side)
        points.append(state.points)
    return np.array(points)


@pytest.fixture(scope="module")
def face():
    return draw_face(np.random.default_rng(3), 160)


def staged(face, *corners):
    picture = Image.new("RGB", (640, 360), (90, 110, 130))
    for corner in corners:
        picture.paste(face[0], corner)
    return picture


@pytest.mark.parametrize(
    "name", ["a.mp4:h264", "a.MOV:h264", "a.avi:mpeg4", "a.avi:h264", "a.mkv:h264", "a.mts:h264"]
)
def test_every_frame_comes_once_with_its_number_and_time(tmp_path, name):
    name, codec = name.split(":")
    broken = []
    frames = shown(read_frames(film(tmp_path / name, greys(20), codec), broken))
    assert (frames, broken) == ([(n, n, n) for n in range(20)], [])


@pytest.mark.parametrize("name", ["a.mov", "a.avi"])
def test_a_broken_frame_leaves_a_gap(tmp_path, name):
    path = film(tmp_path / name, greys(12), "mjpeg")
    with av.open(path) as container:
        place, size = [(packet.pos, packet.size) for packet in container.demux()][5]
    with path.open("r+b") as file:
        file.seek(place)
        file.write(bytes(size))
    broken = []
    assert shown(read_frames(path, broken)) == [(n, n, n) for n in range(12) if n != 5]
    assert broken == [5]


def test_a_wrong_frame_count_changes_nothing(tmp_path):
    content = bytearray(film(tmp_path / "a.avi", greys(12), "mjpeg").read_bytes())
    place = content.index(b"strh") + 40
    content[place : place + 4] = (5).to_bytes(4, "little")
    (tmp_path / "a.avi").write_bytes(content)
    assert len(list(read_frames(tmp_path / "a.avi"))) == 12


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_a_rotated_video_is_read_upright(tmp_path, face, degrees):
    upright = staged(face, (30, 20))
    path = film(tmp_path / "a.mp4", [upright.rotate(-degrees, expand=True)], rotation=degrees)
    [image] = [frame.image() for frame in read_frames(path)]
    assert np.abs(np.asarray(image, int) - upright).mean() < 5


def test_what_is_no_video_is_named_and_the_rest_is_done(tmp_path, model):
    (tmp_path / "bad.mp4").write_text("#EXTM3U\n")
    with pytest.raises(LmkjaxError, match=r"bad\.mp4: damaged, or not a video"):
        next(read_frames(tmp_path / "bad.mp4"))
    film(tmp_path / "good.mp4", greys(3))
    tally = lmkjax.predict(tmp_path, model=model, out=tmp_path / "points.csv")
    assert (tally.frames, tally.faces, len(tally.skipped)) == (3, 3, 1)


def test_frames_of_odd_sides_are_written(tmp_path):
    with write_frames(tmp_path / "a.mp4", Fraction(25)) as add:
        for number, image in enumerate(greys(5)):
            add(image.resize((65, 49)), number / 25)
    assert shown(read_frames(tmp_path / "a.mp4")) == [(n, n, n) for n in range(5)]


@given(st.integers(0, 1000), st.floats(0.03, 0.3))
def test_smoothing_cuts_noise_threefold_and_follows_a_jump_at_once(seed, noise):
    raws = np.random.default_rng(seed).normal(0, noise, (120, 30, 2))
    raws[110:] += 8
    points = smoothed(raws)
    assert points[20:110].std() < noise / 3
    assert abs(points[110].mean() - 8) < 0.2


@given(st.floats(0.02, 3))
def test_smoothing_keeps_a_ramp_a_ramp(speed):
    raws = speed * np.arange(80)[:, None, None] * np.ones((1, 3, 2))
    points = smoothed(raws)[50:]
    np.testing.assert_allclose(np.diff(points, axis=0), speed, rtol=0.1)
    assert abs(points - raws[50:]).max() < 0.1


def test_faces_keep_their_tracks_as_they_come_jump_and_go(face):
    left, right = [(20 + n, 30) for n in range(40)], (440, 150)
    left[25:] = [(x + 70, y + 60) for x, y in left[25:]]
    frames = [staged(face, corner, *[right] * (5 <= n < 33)) for n, corner in enumerate(left)]
    tracker = lmkjax.Tracker(lmkjax.load())
    found = [tracker.update(frame) for frame in frames]
    assert [found[n].tracks.tolist() for n in (0, 20, 25, 32, 33)] == [[1], *[[1, 2]] * 3, [1]]
    places = np.array([faces.points[0].mean(axis=0) for faces in found]) - left
    assert abs(places - face[1].mean(axis=0)).max() < 5
    assert np.ptp(places, axis=0).max() < 2


def test_predict_writes_frames_tracks_and_an_overlay(tmp_path, face):
    video = film(tmp_path / "clip.mp4", [staged(face, (200 + n, 90)) for n in range(10)])
    staged(face, (10, 10)).save(tmp_path / "still.png")
    for name in ("out.csv", "out.json"):
        lmkjax.predict(
            [video, tmp_path / "still.png"], out=tmp_path / name, overlays=tmp_path / "o"
        )
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    expected = [*((str(n), "1") for n in range(10)), ("", "")]
    assert [(row["frame"], row["track"]) for row in rows] == expected
    coco = json.loads((tmp_path / "out.json").read_text())
    assert (coco["images"][9]["seconds"], coco["annotations"][9]["track_id"]) == (0.36, 1)
    assert len(list(read_frames(tmp_path / "o" / "clip.mp4.overlay.mp4"))) == 10
