"""Writes a small project with the tagweave that is installed, for every later release to open.

    PYTHONPATH=tests python tests/formats/write_project.py /srv/example tests/formats/format-2.tar.gz

The archive holds the project, and in `expected/` what that release said about it. `format-1.tar.gz` is from commit
45a6f16. Its pictures are crops of those in `examples/site`.
"""

import io
import json
import os
import sys
import tarfile
from pathlib import Path

from builders import html, response, write, write_warc
from PIL import Image
from review_api import opened

from tagweave import Project

PHOTOS = Path(__file__).resolve().parents[2] / "examples/site/photos"
PAGES = {
    "zoo.example": {"cat": 4, "horse": 11},
    "sky.example": {"rocket": 2, "astronaut": 1},
    "shop.example": {"coffee": 5, "coins": 7},
    "old.shop.example": {"camera": 6, "surface": 9},
}
BOXES = [(0, 0, 1, 1), (0, 0, 0.8, 0.8), (0.2, 0, 1, 0.8), (0, 0.2, 0.8, 1), (0.2, 0.2, 1, 1)]


def crop(photo, number):
    image = Image.open(PHOTOS / f"{photo:02}.jpg").convert("RGB")
    image = image.crop([round(share * side) for share, side in zip(BOXES[number], image.size * 2, strict=True)])
    image.thumbnail((112, 112))
    image.save(data := io.BytesIO(), "JPEG", quality=60)
    return data.getvalue()


def url(subject, number):
    return f"https://{next(host for host, pages in PAGES.items() if subject in pages)}/{subject}-{number}.jpg"


def records():
    for host, pages in PAGES.items():
        links = "".join(f'<a href="/{subject}.html">more</a>' for subject in pages)
        for subject, photo in pages.items():
            images = {url(subject, number): crop(photo, number) for number in range(len(BOXES))}
            body = "".join(f'<img src="{address}" alt="{subject}">' for address in images)
            yield response(f"https://{host}/{subject}.html", html(body + links, title=subject))
            yield from (response(address, data) for address, data in images.items())


def import_files(project):
    listed = {"cat": "animal", "horse": "animal", "rocket": "space", "astronaut": "space", "coins": ""}
    rows = [f"{url(subject, number)},{labels}" for subject, labels in listed.items() for number in range(2)]
    files = {
        "train.csv": ["image,labels", *rows, "photos/0.jpg,"],
        "pages.csv": ["page,label,value", "https://sky.example/rocket.html,space,1", "photos,space,0"],
        "hosts.csv": ["host,label,value", "shop.example,animal,0"],
    }
    for name, lines in files.items():
        project.label(write(name, "\n".join(lines).encode()))


def review(api):
    call = api.call

    def say(label, value, audit=False, **subject):
        return call(
            "POST", "verdicts", json={"verdicts": [{"label": label, "value": value, **subject}], "audit": audit}
        )

    call("POST", "labels", json={"name": "drink", "description": "a cup of coffee"})
    say("drink", True, image=url("coffee", 0))
    say("drink", False, image=url("cat", 0))
    say("animal", False, image=url("horse", 1))  # Overrules train.csv.
    say("space", None, image=url("astronaut", 1))  # Clears a verdict of train.csv.
    say("animal", True, page="https://zoo.example/cat.html")
    say("space", False, host="zoo.example")
    call("POST", "undo", json=say("drink", True, image=url("coins", 0)))
    api.settled()
    for image in call("GET", "queue", params={"label": "animal", "queue": "audit", "limit": 12})["images"]:
        say("animal", "zoo" in image["address"], audit=True, image=image["sha256"])
    call("PUT", "threshold", json={"label": "drink", "threshold": 0.25})
    api.settled()
    labels = call("GET", "state")["labels"]
    return {
        "labels": labels,
        "verdicts": {label["name"]: call("GET", "verdicts", params={"label": label["name"]}) for label in labels},
        "audit": call("GET", "threshold", params={"label": "animal", "at": 0.1})["audit"],
        "audit queue": call("GET", "queue", params={"label": "animal", "queue": "audit"})["images"],
    }


def main(folder, archive):
    (folder / "project").mkdir(parents=True)
    (expected := folder / "expected").mkdir()
    os.chdir(folder / "project")
    for number in range(3):
        write(f"photos/{number}.jpg", crop(10, number))
    project = Project()
    project.add(write_warc("crawl.warc.gz", records()), "photos")
    import_files(project)
    project.fit("money=old coins,camera", precision=0.8)
    with opened(project.path) as api:
        (expected / "review.json").write_text(json.dumps(review(api), indent=1))
    project.export(expected / "tags.csv")
    with Project.temporary() as other:
        other.tag("crawl.warc.gz", labels="train.csv", names="money=old coins", save="tags.model", output=os.devnull)
    with Project.temporary() as other:
        other.predict("tags.model", "crawl.warc.gz", "photos", output=expected / "predicted.csv")

    def keeping_time(member):
        # A float would round the nanoseconds by which a source is known to be unchanged.
        nanoseconds = (folder / member.name).stat().st_mtime_ns
        member.pax_headers = {"TAGWEAVE.mtime_ns": str(nanoseconds)}
        member.uname = member.gname = ""
        return member

    with tarfile.open(archive, "w:gz") as file:
        for name in "project", "expected":
            file.add(folder / name, name, filter=keeping_time)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
