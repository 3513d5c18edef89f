import io
import shutil
import zipfile
from pathlib import Path

import polars as pl
from builders import picture
from playwright.sync_api import expect
from review_api import BLUE, RED, opened
from reviewing import Server, User, in_each_browser

from tagweave import Project


def test_the_api_exports_what_the_command_would_without_waiting_for_the_refit(copy_workspace, tmp_path):
    with opened(copy_workspace()) as api:
        api.say("warm", {image: image in RED for image in [*RED[:6], *BLUE[:12]]})
        table = api.client.post("/api/export", json={"tagged": ["warm"]}).content
        pictures = api.client.post("/api/export", json={"format": "files", "tagged": ["warm"], "top": 5}).content
        assert api.client.post("/api/export", json={"tagged": ["cold"]}).status_code == 400
        assert "archives" in api.client.post("/api/sidecars", json={}).json()["detail"]
        several = api.call("POST", "tag", files=[("image", picture(1)), ("image", picture(2))])["images"]
        assert several[0]["probabilities"] != several[1]["probabilities"]
    Project(api.path).export(tmp_path / "tags.csv", tagged="warm")
    assert table == (tmp_path / "tags.csv").read_bytes()
    assert len(zipfile.ZipFile(io.BytesIO(pictures)).namelist()) == 5 + 1


@in_each_browser
def test_a_job_begins_and_ends_in_the_browser(browser, example_site, tmp_path):
    photos = shutil.copytree(example_site / "photos", tmp_path / "photos")
    Project(tmp_path / "work").add(photos)
    with Server(tmp_path / "work") as server, User.at(browser, server) as user:
        page = user.open().page
        page.locator("#suggested").get_by_role("button", name="coffee").click()
        expect(page.locator("#title")).to_have_text("coffee")
        server.settle()
        user.look()
        page.click("#show-export")
        user.press("n")  # It is not for the card behind the dialog.
        page.select_option("[name=format]", "xmp")
        page.click("#export-go")
        expect(page.locator("#export-result")).to_contain_text("1 new")
        assert server.stored("coffee") == {}
        assert [file.name for file in photos.glob("*.xmp")] == ["05.jpg.xmp"]
        page.select_option("[name=format]", "csv")
        page.select_option("[name=per]", "year")
        page.click("#export-go")
        expect(page.locator("#export-result")).to_contain_text(
            "Nothing was exported. No image in this workspace has a date"
        )
        page.select_option("[name=per]", "image")
        page.select_option("[name=tagged]", "coffee")
        downloads = []
        page.on("download", lambda download: downloads.append(download))
        page.click("#export-go")
        expect(page.locator("#export-result")).to_have_text("Saved tags.csv.")
        if browser.browser_type.name == "chromium":  # Playwright is not told of a stock Firefox's downloads.
            [download] = downloads or [page.wait_for_event("download")]
            assert pl.read_csv(Path(download.path()))["image"].to_list() == [str(photos / "05.jpg")]
