import io
from pathlib import Path

import numpy as np
import pytest
from builders import html, picture, response, tar_bytes, tool, write, write_warc, zip_bytes
from PIL import Image

from tagweave.errors import ItemError
from tagweave.sources import limits, videos
from tagweave.sources.pictures import content_id
from tagweave.sources.videos.shots import Look, keyframes

SHOTS = [picture(seed, (160, 96), "PNG") for seed in range(3)]


def film(path, *options, seconds=(2, 2, 2, 2)):
    """Three shots, with black before the last."""
    Image.new("RGB", (160, 96)).save(black := io.BytesIO(), "PNG")
    stills = [SHOTS[0], SHOTS[1], black.getvalue(), SHOTS[2]]
    frames = b"".join(still * 10 * count for still, count in zip(stills, seconds, strict=True))
    Path(path).parent.mkdir(exist_ok=True)
    tool(
        "ffmpeg",
        "-y",
        "-r",
        10,
        "-f",
        "png_pipe",
        "-i",
        write("frames.tmp", frames),
        "-pix_fmt",
        "yuv420p",
        *options,
        path,
    )
    return Path(path)


def shot_of(jpeg, turn=0):
    pixels = np.asarray(Image.open(io.BytesIO(jpeg)).rotate(turn, expand=True), float)
    errors = [np.abs(pixels - np.asarray(Image.open(io.BytesIO(shot)))).mean() for shot in SHOTS]
    assert min(errors) < 10
    return int(np.argmin(errors))


def copied_frames(project):
    project.export("out", format="files")
    return [file.read_bytes() for file in sorted(Path("out").glob("*.jpg"))]


@pytest.mark.parametrize("name", ["a.mp4", "a.MOV", "a.webm", "a.mkv", "a.avi"])
def test_each_shot_is_an_image_on_the_videos_page(name, added):
    project = added(film(f"clips/{name}").parent)
    table = project.table()
    times = [float(address.removeprefix(f"clips/{name}#t=")) for address in table["image"]]
    assert [time // 2 for time in times] == [0, 1, 3]
    assert set(table["page"]) == {f"clips/{name}"}
    assert [shot_of(frame) for frame in copied_frames(project)] == [0, 1, 2]
    assert not project.status()["skipped"]


@pytest.mark.parametrize("name", ["a.mp4", "a.webm", "a.mkv", "a.avi"])
def test_a_cut_video_is_listed_and_stops_nothing(name, added):
    whole = film(name, seconds=(6, 6, 2, 6)).read_bytes()
    write(f"clips/{name}", whole[: len(whole) // 2])
    write("clips/b.jpg", picture())
    project = added("clips")
    assert [item["reason"] for item in project.skipped()] in (["damaged video"], ["partly read video"])
    assert "clips/b.jpg" in project.table()["image"]


def test_a_phones_video_is_turned_and_a_stretched_one_widened(added):
    tool("exiftool", "-overwrite_original", "-Rotation=90", turned := film("a.mp4").absolute())
    assert shot_of(videos.read_clip(str(turned)).stills[0].jpeg, turn=90) == 0
    assert added(film("wide.mp4", "-vf", "setsar=2")).table()["width"].to_list() == [320] * 3


@pytest.mark.parametrize("source", ["a.warc.gz", "a.tar", "a.zip"])
def test_videos_are_read_inside_archives(source, added):
    data = film("a.mp4").read_bytes()
    page = response("https://a.example/", html('<video><source src="a.mp4"></video>'))
    write_warc("a.warc.gz", [page, response("https://a.example/a.mp4", data, "video/mp4")])
    write("a.tar", tar_bytes({"a.mp4": data}))
    write("a.zip", zip_bytes({"a.mp4": data}))
    project = added(source)
    assert [shot_of(frame) for frame in copied_frames(project)] == [0, 1, 2]
    assert project.status()["links"] == (source != "a.tar")


def test_a_clip_gets_its_frames_tags_in_its_sidecar_and_its_labels_as_a_page(added):
    project = added(film("clips/a.mp4").parent)
    first, _, last = project.table()["image"]
    project.label(write("frames.csv", f"image,labels\n{first},heron\n{last},boat".encode()))
    project.export("clips", format="xmp")
    assert [file.name for file in Path("clips").glob("*.xmp")] == ["a.mp4.xmp"]
    assert all(f">{tag}<" in Path("clips/a.mp4.xmp").read_text() for tag in ("heron", "boat"))
    project.label(write("clips.csv", b"image,labels\na.mp4,holiday"))
    assert set(project.table("page").filter(page="clips/a.mp4")["tags"][0]) == {"heron", "boat", "holiday"}


def test_a_live_photo_counts_once_but_a_clip_with_a_poster_is_read(added):
    film("photos/IMG_1.MOV", seconds=(3, 0, 0, 0))
    film("photos/trip.mp4")
    tool("ffmpeg", "-f", "lavfi", "-i", "sine=d=1", "photos/song.mp4")
    for name in "IMG_1.JPG", "trip.jpg":
        write(f"photos/{name}", picture(name))
    project = added("photos")
    assert project.status()["images"] == 2 + 3
    assert [(item["address"], item["detail"]) for item in project.skipped()] == [
        ("photos/IMG_1.MOV", "the moving part of a Live Photo")
    ]


def test_a_playlist_under_a_videos_name_opens_nothing(added):
    film("private.mp4")
    write("clips/a.jpg", picture())
    write("clips/list.mp4", b"ffconcat version 1.0\nfile ../private.mp4\n")
    write("clips/list.avi", b"#EXTM3U\n#EXT-X-TARGETDURATION:8\n#EXTINF:8,\n../private.mp4\n#EXT-X-ENDLIST\n")
    assert added("clips").status()["images"] == 1
    with pytest.raises(ItemError, match="damaged video"):
        videos.read_clip(str(Path("clips/list.mp4").absolute()))


def test_a_frame_keeps_its_identity_under_another_jpeg_encoder(added):
    first, second, _ = videos.read_clip(str(film("a.mp4").absolute())).stills
    Image.open(io.BytesIO(first.jpeg)).save(again := io.BytesIO(), "JPEG", quality=50)
    assert content_id(again.getvalue()) == content_id(first.jpeg) != content_id(second.jpeg)


def test_the_rate_and_the_number_of_frames_are_bounded(added, monkeypatch):
    random = np.random.default_rng(0)
    flicker = [Look(n / 4, random.uniform(0, 255, (18, 32, 3)), None) for n in range(4 * 600)]
    times = [look.seconds for look in keyframes(flicker)]
    assert 10 < len(times) <= 600 / 15 + 2
    from tagweave.sources.videos import decoding

    monkeypatch.setattr(limits, "VIDEO_FRAMES", 2)
    clip = decoding.read_clip(str(film("a.mp4")))
    assert (len(clip.stills), clip.problem[:19]) == (2, "over the limit of 2")
