import hashlib
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from builders import picture
from review_api import BLUE, RED, TOKEN
from sites import TAGWEAVE

import tagweave
from tagweave.errors import OverloadedError
from tagweave.review.serving.batching import MOST_WAITING, Batcher
from tagweave.scoring.tagger import Upload


@pytest.fixture(scope="module")
def model(copy_workspace):
    project = tagweave.Project(work := copy_workspace(), verbose=False)
    (work.parent / "train.csv").write_text(
        "\n".join(["image,labels", *(f"{i},warm" for i in RED), *(f"{i}," for i in BLUE)])
    )
    project.label(work.parent / "train.csv")
    project.fit(save=work.parent / "tags.model")
    return work.parent / "tags.model"


@pytest.fixture(scope="module")
def client(model, tmp_path_factory):
    command, folder = [*TAGWEAVE, "serve", model, "--port", "0", "--token", TOKEN], tmp_path_factory.mktemp("serve")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=folder) as server:
        address = server.stdout.readline().partition("?")[0]
        with httpx.Client(base_url=address, headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False) as opened:
            yield opened
        server.terminate()
    assert not list(folder.iterdir())


def test_it_describes_its_model_and_has_no_other_routes(client, model):
    described = client.get("api/model").json()
    assert (described["model"], described["labels"]) == (hashlib.sha256(model.read_bytes()).hexdigest(), ["warm"])
    assert set(client.get("openapi.json").json()["paths"]) == {"/api/model", "/api/tag"}


def test_each_of_several_images_gets_its_own_answer(client, model, red_picture):
    pictures, texts = [red_picture, b"broken", picture(5), red_picture], ["ember", "", "", "glacier"]
    files = [("image", (f"{number}.jpg", data)) for number, data in enumerate(pictures)]
    answer = client.post("api/tag", files=files, data={"text": texts}).json()
    with tagweave.load(model) as tagger:
        expected = tagger.predict(pictures, texts)
    assert (answer["model"], answer["thresholds"]) == (tagger.sha256, {"warm": pytest.approx(tagger.thresholds[0])})
    assert [image["name"] for image in answer["images"]] == ["0.jpg", "1.jpg", "2.jpg", "3.jpg"]
    assert [(image["tags"], image["skipped"]) for image in answer["images"]] == expected.select(
        "tags", "skipped"
    ).rows()
    found = [(image["probabilities"] or {}).get("warm") for image in answer["images"]]
    assert found == pytest.approx(expected["p_warm"].to_list())
    assert found[0] > found[3]


def test_concurrent_clients_get_the_answers_that_they_would_alone(client):
    def ask(seed):
        return client.post("api/tag", files={"image": picture(seed)}).json()["scores"][0]["probability"]

    with ThreadPoolExecutor(8) as clients:
        assert list(clients.map(ask, range(40))) == pytest.approx([ask(seed) for seed in range(40)], abs=1e-5)


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ({"files": {"image": ("a.jpg", picture()[:200])}}, 422, "a.jpg"),
        ({"data": {"text": "no image"}}, 422, "image"),
        ({"files": [("image", picture())] * 2, "data": {"text": "one"}}, 400, "one for each"),
        ({"files": [("image", picture())] * 257}, 400, "at most 256"),
        ({"files": {"image": picture()}, "headers": {"Authorization": ""}}, 401, "Bearer"),
        ({"files": {"image": picture()}, "headers": {"Origin": "https://a.example"}}, 403, "other web pages"),
        ({"files": {"image": picture()}, "headers": {"Host": "a.example"}}, 403, "host name"),
    ],
)
def test_refusals(client, options, status, cause):
    answer = client.post("api/tag", **options)
    assert answer.status_code == status
    assert cause in answer.json()["detail"]


def test_waiting_images_are_batched_and_limited(model, monkeypatch):
    with tagweave.load(model) as tagger:
        batcher, sizes, score = Batcher(tagger), [], tagger.score
        waiting = [batcher.submit([Upload(picture(seed))])[0] for seed in range(3)]
        with pytest.raises(OverloadedError):
            batcher.submit([Upload(b"")] * MOST_WAITING)
        monkeypatch.setattr(tagger, "score", lambda uploads: sizes.append(len(results := score(uploads))) or results)
        with batcher:
            assert all(future.result().shape == (1,) for future in waiting)
    assert sizes[-1] == 3
