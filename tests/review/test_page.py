"""Ordinary use of the page, against `tagweave review` on loopback."""

import pytest
from playwright.sync_api import expect
from reviewing import in_each_browser, until

pytestmark = in_each_browser
LABEL = "kite"
WARM = [f"https://warm.example/{page}-{place}.jpg" for page in range(3) for place in range(10)]
COOL = [f"https://cool.example/{page}-{place}.jpg" for page in range(3, 9) for place in range(10)]

TOO_SMALL = """(within) => [...document.querySelectorAll(`${within} :is(button, input, a)`)]
  .filter((each) => each.checkVisibility())
  .map((each) => [each.outerHTML.slice(0, 80), each.getBoundingClientRect()])
  .filter(([, box]) => Math.min(box.width, box.height) < 43.99)
  .map(([html]) => html)"""


def search(user, words):
    user.press("/")
    user.page.keyboard.type(f"{words}\n")
    return user.look()


def test_label_refit_audit_and_reload_by_keyboard_alone(server, new_user, markup):
    user, requested = new_user(), []
    page = user.page
    page.on("request", lambda request: requested.append(request.url))
    user.open()
    expect(page.locator("#label-name")).to_be_focused()
    page.keyboard.type(f"{LABEL}\n")
    expect(page.locator("h1")).to_have_text(LABEL)

    meant = dict.fromkeys(search(user, "ember")[:5], True)
    user.press("y", "y", "Shift+ArrowRight", "Shift+ArrowRight", "y", "ArrowRight", "n", "u")
    expect(user.said).to_have_text("Undone: no for 1 image")
    assert user.verdicts() == meant

    search(user, "glacier")
    noes = user.shown(".seen")
    user.press("r")
    meant |= dict.fromkeys(noes, False)
    assert 6 <= len(noes) < len(user.shown())  # Not the images below the edge of the screen.
    assert all(value == (image in WARM) for image, value in meant.items())
    expect(page.locator("#subtitle")).to_have_text(f"5 yes and {len(noes)} no so far")
    expect(page.locator("#status")).to_have_text("Model up to date")
    user.press("2")
    assert set(user.look()[:25]) == set(WARM) - set(meant)

    user.press("t", "End")
    expect(user.said).to_contain_text("Saved: threshold")
    expect(page.locator("#tagged")).to_have_text("5 images tagged")

    user.press("Escape", "4")
    audited = user.look()
    assert set(page.locator(".score").all_inner_texts()) == {""}
    page.reload()
    assert user.look() == audited
    user.press(*("y" if image in WARM else "n" for image in audited))
    expect(page.locator("#estimate")).to_contain_text(f"{len(audited)} audited")
    meant |= {image: image in WARM for image in audited}

    search(user, "quirky")
    user.press("b", "g", "Enter")
    for row in "An average image", "Label's name", "Pixels", "Text", "Links", "Your verdicts":
        expect(page.locator("#reasons")).to_contain_text(row)
    expect(page.locator(".read-text")).to_contain_text(markup)
    expect(page.locator("#detail img")).to_have_css("filter", "blur(32px) grayscale(1)")

    page.reload()
    expect(page.locator(".card img").first).to_have_css("filter", "blur(12px) grayscale(1)")
    expect(page.locator("#threshold-value")).to_have_text("100%")
    listed = {}
    for key in "56":
        user.press(key)
        user.look()
        listed |= user.verdicts()
    assert listed == server.stored(LABEL) == meant
    assert all(url.startswith(user.proxy.address) for url in requested)

    page.goto(f"{user.proxy.address}docs")
    expect(page.get_by_role("heading", name="POST /api/tag")).to_be_visible()


def test_a_phone_has_targets_of_44_pixels_and_a_double_tap_is_one_tap(server, new_user, browser):
    if browser.browser_type.name != "chromium":
        pytest.skip("Playwright gives only Chromium a touch screen")
    user = new_user(width=360, height=740, has_touch=True, is_mobile=True).open()
    page = user.page
    page.get_by_label("New label").fill(LABEL)
    page.get_by_role("button", name="Add").tap()
    expect(page.locator("#tagged")).to_contain_text("tagged")
    expect(user.cards).to_have_count(18)
    page.evaluate("document.getElementById('grid').scrollIntoView()")
    images = user.look()
    box = page.locator("#say-no").bounding_box()
    for _ in range(2):
        page.touchscreen.tap(box["x"] + 20, box["y"] + 20)
    for image in images[2:4]:
        user.card(image).locator(".frame").tap()
    page.get_by_role("button", name="Yes (2)").tap()
    user.saved()
    assert server.stored(LABEL) == {images[0]: False, images[2]: True, images[3]: True}
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate(TOO_SMALL, "body") == []

    user.card(images[0]).get_by_title("Details").tap()
    expect(page.locator("#detail [data-kind=host]")).to_be_visible()
    assert page.locator("#detail").evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
    assert page.evaluate(TOO_SMALL, "#detail") == []


def test_a_new_label_waits_for_its_best_matches_and_no_fit_replaces_cards(server, new_user):
    user = new_user().open()
    user.look()
    # With the fit's progress hidden from it, the page stays as it is while a first fit runs.
    user.page.evaluate("""() => {
      const realFetch = fetch;
      window.learning = true;
      window.fetch = async (path, options) => {
        const reply = await realFetch(path, options);
        if (!window.learning || !path.startsWith("api/state")) return reply;
        const state = await reply.json();
        const labels = state.labels.map((label) => ({ ...label, scored: false, threshold: null }));
        return Response.json({ ...state, labels, fit: { ...state.fit, version: "", learning: true, waiting: false } });
      };
    }""")
    user.page.get_by_label("New label").fill(LABEL)
    user.press("Enter")
    expect(user.page.locator("#empty")).to_contain_text("Scoring the images")
    server.settle()
    user.page.evaluate("window.learning = false")
    best = [image["address"] for image in server.call("GET", "scores", params={"label": LABEL})["images"]]
    assert user.look()[0] == best[0]

    user.page.evaluate("window.learning = true")
    expect(user.page.locator("#estimate")).to_have_text("No scores yet.")
    user.press("1")
    expect(user.page.locator("#empty")).to_contain_text("Scoring the images")
    user.press("m")
    user.look()
    card = user.cards.first.element_handle()
    place = card.bounding_box()
    user.page.evaluate("window.learning = false")
    expect(user.page.locator("#tagged")).to_contain_text("tagged")
    expect(user.page.locator("#refresh")).to_be_enabled()
    assert card.bounding_box() == place


def test_a_slider_dragged_back_to_its_start_leaves_no_trace(server, new_user):
    for label, threshold in (LABEL, 0.5), ("lamp", 0.25):
        server.call("PUT", "threshold", json={"label": server.add_label(label), "threshold": threshold})
    user = new_user().open(label=LABEL)
    page, value = user.page, user.page.locator("#threshold-value")
    expect(page.locator("#tagged")).to_contain_text("tagged")
    box = page.locator("#slider").bounding_box()
    x, y = round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 100, y)
    expect(value).not_to_have_text("50%")
    page.mouse.move(x, y)
    page.mouse.up()
    expect(value).to_have_text("50%")
    server.call("PUT", "threshold", json={"label": LABEL, "threshold": 0.75})
    expect(value).to_have_text("75%")

    slow = user.proxy.hold_replies("GET /api/threshold")
    user.press("]")
    assert (value.inner_text(), page.locator("#tagged").inner_text()) == ("25%", "")
    slow.end()

    down = user.proxy.drop_requests("PUT")
    user.press("t", "End")
    expect(user.problems).to_contain_text("The threshold may not have been saved.")
    expect(value).to_have_text("25%")
    down.end()
    assert [label["threshold"] for label in server.labels().values()] == [0.75, 0.25]

    # No image of this crawl has a second address.
    report = server.call("GET", "threshold", params={"label": LABEL}) | {"tagged": 7, "tagged_addresses": 9}
    page.route("**/api/threshold?*", lambda route: route.fulfill(json=report))
    user.press("[")
    expect(page.locator("#tagged")).to_have_text("7 images at 9 addresses tagged")


def test_likely_wrong_hides_the_verdict_from_its_score_and_can_confirm_it(server, new_user):
    slip = COOL[0]
    server.answer(LABEL, dict.fromkeys(WARM[::2], True) | dict.fromkeys(COOL[1:40], False) | {slip: True})
    server.settle()
    user = new_user().open(label=LABEL, queue="suspect")
    assert slip in user.look()
    [scores] = server.call("GET", "scores", params={"label": LABEL, "image": slip})["images"]
    assert f"{scores['held_out']:.0%}" != f"{scores['probability']:.0%}"
    expect(user.card(slip).locator(".score")).to_have_text(f"{scores['held_out']:.0%}")
    user.card(slip).get_by_title("Yes").click()
    expect(user.card(slip)).to_contain_text("Checked")
    user.press("3")
    expect(user.card(slip)).to_have_count(0)
    assert server.stored(LABEL)[slip] is True


def test_page_and_host_verdicts_are_listed_and_can_be_changed(server, new_user):
    user = new_user().open(label=server.add_label(LABEL), like=WARM[0])
    page, address = user.page, "https://warm.example/0.html"
    user.look()
    user.press("Enter")
    page.locator("#detail [data-kind=host]").get_by_role("button", name="Yes").click()
    expect(page.locator("#detail [data-kind=page]")).to_contain_text("Yes by its host")
    down = user.proxy.drop_requests("POST /api/verdicts")
    page.locator("#detail [data-kind=page]").get_by_role("button", name="No").click()
    expect(page.locator("#detail [data-kind=page]")).to_contain_text("Not saved yet")
    expect(user.problems).to_contain_text("Keep this tab open")
    assert "example" not in page.evaluate("JSON.stringify(localStorage)")
    down.end()
    expect(page.locator("#show-wholes")).to_have_text("Pages and hosts (2)")
    assert server.pages_and_hosts(LABEL) == {"warm.example": True, address: False}

    user.press("Escape", "p")
    expect(page.locator("#wholes [data-kind=page]")).to_contain_text(address)
    page.locator("#wholes [data-kind=page]").get_by_role("button", name="Yes").click()
    page.locator("#wholes [data-kind=host]").get_by_role("button", name="Clear").click()
    user.saved()
    assert server.pages_and_hosts(LABEL) == {address: True}
    user.press("u")
    expect(user.said).to_have_text("Undone: verdict cleared for the host warm.example")
    expect(page.locator("#wholes .yes[aria-pressed=true]")).to_have_count(2)
    assert server.pages_and_hosts(LABEL) == {"warm.example": True, address: True}


def test_labels_are_added_renamed_merged_and_deleted(server, new_user):
    user = new_user().open()
    page, title = user.page, user.page.locator("h1")
    page.get_by_label("New label").fill("dog,bicycle")
    user.press("Enter")
    expect(title).to_have_text("dog")
    assert list(server.labels()) == ["bicycle", "dog"]
    server.answer("dog", {WARM[0]: True, WARM[1]: True, COOL[0]: False})
    server.call("POST", "verdicts", json={"verdicts": [{"label": "bicycle", "host": "cool.example", "value": False}]})

    def use(button, *answers):
        questions = user.answer_dialogs(*answers)
        page.locator(button).press("Enter")
        until(lambda: page.title() and len(questions) == len(answers))
        return questions[-1]

    use("#rename-label", "hound")
    expect(user.said).to_have_text("Saved: “dog” is now “hound”")
    assert "Merge “hound”" in use("#rename-label", "Bicycle.", False)
    assert list(server.labels()) == ["bicycle", "hound"]
    use("#rename-label", "bicycle", True)
    expect(user.said).to_have_text("Saved: “hound” is now “bicycle”")

    assert "2 yes and 1 no on images, and its verdicts on 1 host?" in use("#delete-label", False)
    assert len(server.stored("bicycle")) == 3
    use("#delete-label", True)
    expect(user.said).to_have_text("Deleted: “bicycle”")
    expect(title).to_have_text("What are you looking for?")
    user.look()
    expect(user.problems).to_be_hidden()
    assert server.labels() == {}


def test_parents_and_groups_are_typed_and_shown(server, new_user):
    page = new_user().open().page
    page.fill("#label-name", "class 2>class 0")
    page.keyboard.press("Enter")
    expect(page.locator("#subtitle")).to_contain_text("below class 2")
    page.fill("#label-name", "class 0,class 1")
    page.click("#add-group")
    expect(page.locator("#subtitle")).to_contain_text("one of class 0, class 1")
    expect(page.locator("#labels .name")).to_have_text(["class 1", "class 2", "class 0"])
    expect(page.locator("#slider-label")).to_be_hidden()
    page.click("#end-group")
    expect(page.locator("#slider-label")).to_be_visible()
    assert [label["one_of"] for label in server.labels().values()] == [[]] * 3
