"""Two users, late and lost replies, double clicks and restarts. The store must equal what each user saw and meant."""

import pytest
from playwright.sync_api import expect
from reviewing import in_each_browser, until

pytestmark = in_each_browser
LABEL = "class 1"  # A name that says nothing about pixels, so no test here waits for the encoder.
VERDICTS, READS = "POST /api/verdicts", "GET /api/(state|scores)"

# The keys come in the very task that shows the change, however busy the machine is.
PRESS_ON_NEW_CARDS = """(keys) => new MutationObserver((_, observer) => {
  observer.disconnect();
  const picture = document.querySelector(".card img");
  picture.addEventListener("load", () => {
    for (const key of keys) picture.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    document.body.dataset.pressed = true;
  });
}).observe(document.getElementById("grid"), { childList: true })"""
PRESS_AT_ONCE = """(keys) => {
  for (const key of keys) document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
}"""


@pytest.fixture
def first(server, new_user):
    server.add_label(LABEL)
    return new_user()


def all_of(images, value):
    return dict.fromkeys(images, value)


def test_two_users_get_different_cards_and_see_each_others_verdicts(server, first, new_user):
    mine = first.open(label=LABEL).look()
    second = new_user().open(label=LABEL)
    theirs = second.look()
    assert len(mine) == len(theirs) == 18
    assert not set(mine) & set(theirs)

    first.page.reload()
    assert first.look() == mine

    found = first.open(label=LABEL, words="ember").look()
    assert second.open(label=LABEL, words="ember").look() == found
    second.page.get_by_label("Your name").fill("second")
    second.card(found[1]).get_by_title("Yes").click()
    expect(first.card(found[1])).to_contain_text("By second")
    assert first.verdicts() == server.stored(LABEL) == {found[1]: True}

    # A click that agrees with a verdict which has just appeared must not clear it.
    first.card(found[1]).get_by_title("Yes").click()
    first.saved()
    assert server.stored(LABEL) == {found[1]: True}
    second.page.reload()
    expect(second.page.get_by_label("Your name")).to_have_value("second")


@pytest.mark.parametrize("keys", ["r", "an"])
def test_an_answer_for_many_and_its_undo_spare_verdicts_that_the_page_had_not_heard_of(server, first, keys):
    first.open(label=LABEL, words="ember").look()
    seen = first.shown(".seen")
    deaf = first.proxy.drop_requests("GET /api/scores")
    theirs = all_of(seen[2:5], True)
    server.answer(LABEL, theirs, by="second")
    first.press(*keys)
    expect(first.said).to_have_text(f"Saved: no for {len(seen) - 3} images. 3 images had been answered elsewhere")
    assert first.verdicts() == server.stored(LABEL) == all_of(seen, False) | theirs

    server.answer(LABEL, {seen[0]: True}, by="second")
    first.press("u")
    expect(first.said).to_contain_text("Undone")
    deaf.end()
    first.saved()
    assert first.verdicts() == server.stored(LABEL) == theirs | {seen[0]: True}


def test_fast_keys_lose_nothing_while_replies_are_late(server, first):
    images = first.open(label=LABEL, words="ember").look()
    first.page.wait_for_timeout(300)  # Every picture has loaded. This is the glance that the last one needs.
    late = first.proxy.hold_replies(VERDICTS)
    meant = {image: place % 3 == 0 for place, image in enumerate(images)}
    keys = ["y" if value else "n" for value in meant.values()]
    first.press(*keys[:7], "y", "u", *keys[7:], "y", "y")  # A slip that is undone, and two keys too many.
    assert first.verdicts() == meant
    assert first.shown(".unsaved") == images
    late.end()
    first.look_at_others(images)
    assert server.stored(LABEL) == meant


def test_a_late_read_does_not_take_a_saved_verdict_off_its_card(server, first):
    images = first.open(label=LABEL).look()
    stale = first.proxy.hold_replies("GET /api/scores")
    server.answer(LABEL, {images[5]: False})
    until(lambda: stale.hits)
    first.proxy.faults.insert(0, first.proxy.drop_requests("GET /api/scores"))
    first.press("y")
    first.saved()
    stale.end()
    expect(first.card(images[5])).to_have_attribute("data-verdict", "false")
    assert first.verdicts() == {images[0]: True, images[5]: False}


def test_a_write_whose_reply_is_lost_is_stored_once(server, first):
    images = first.open(label=LABEL).look()
    lost = first.proxy.drop_replies(VERDICTS)
    first.press("y")
    expect(first.problems).to_contain_text("Not saved yet: 1 verdict.")
    server.answer(LABEL, {images[0]: False}, by="second")
    lost.end()
    expect(first.card(images[0])).to_contain_text("By second")
    expect(first.problems).to_be_hidden()
    assert first.verdicts() == server.stored(LABEL) == {images[0]: False}

    lost = first.proxy.drop_replies("POST /api/undo")
    first.press("y", "n", "u")
    expect(first.problems).to_contain_text("Not saved yet: 1 undo.")
    lost.end()
    expect(first.said).to_have_text("Undone: no for 1 image")
    first.saved()
    assert first.verdicts() == server.stored(LABEL) == {images[0]: False, images[1]: True}


def test_a_hung_server_times_out_and_the_banner_clears_itself(server, first):
    images = first.open(label=LABEL).look()
    first.page.evaluate("() => { const real = AbortSignal.timeout; AbortSignal.timeout = (ms) => real(ms / 4); }")
    hung = first.proxy.hold_requests(f"{VERDICTS}|{READS}")
    first.press("y", "ArrowLeft", "n")
    expect(first.problems).to_contain_text("Not saved yet: 2 verdicts. The server does not answer.")
    expect(first.page.locator("#status")).to_have_text("Not connected")
    hung.end()
    first.saved()
    expect(first.problems).to_be_hidden()
    assert first.verdicts() == server.stored(LABEL) == {images[0]: False}


def test_unsaved_verdicts_outlast_a_closed_tab_and_go_out_before_newer_ones(server, first):
    images = first.open(label=LABEL, words="ember").look()
    other = first.new_tab().open(label=LABEL, words="ember")
    other.look()
    down = first.proxy.drop_requests(f"{VERDICTS}|{READS}")
    first.press("y", "y", "y", "u")
    first.page.close()
    other.press("n")
    expect(other.problems).to_contain_text("Not saved yet: 4 verdicts and 1 undo.")
    assert "example" not in other.page.evaluate("JSON.stringify(localStorage)")
    down.end()
    other.saved()
    assert other.verdicts() == server.stored(LABEL) == {images[0]: False, images[1]: True}
    assert "outbox" not in other.page.evaluate("JSON.stringify(localStorage)")


def test_verdicts_that_were_given_up_are_not_taken_for_noes(server, first):
    images = first.open(label=LABEL).look()
    down = first.proxy.drop_requests(VERDICTS)
    first.press("y", "y")
    expect(first.problems).to_contain_text("Not saved yet: 2 verdicts.")
    first.answer_dialogs(True)
    first.page.get_by_role("button", name="Give up").click()
    expect(first.problems).to_contain_text("Probably not saved: 2 verdicts.")
    down.end()
    assert first.shown(".refused") == images[:2]
    seen = first.shown(".seen")
    first.press("r")
    first.saved()
    assert server.stored(LABEL) == all_of(seen[2:], False)


def test_a_double_click_is_one_click(server, first):
    images = first.open(label=LABEL, words="ember").look()
    first.click("#say-yes", 2)
    first.card(images[3]).get_by_title("Yes").dblclick()
    first.card(images[4]).get_by_title("No").click()
    first.click("#undo", 2)
    first.saved()
    yeses = all_of([images[0], images[3]], True)
    assert first.verdicts() == server.stored(LABEL) == yeses

    first.look()
    seen = first.shown(".seen")
    first.click("#rest-no", 2)
    first.saved()
    assert len(seen) < len(images)
    assert first.verdicts() == server.stored(LABEL) == all_of(seen, False) | yeses


def test_keys_do_not_answer_for_pictures_that_have_only_just_appeared(server, first):
    first.open(label=LABEL, words="ember").look()
    seen = first.shown(".seen")
    first.page.evaluate(PRESS_AT_ONCE, list("rryay"))  # The first of these scrolls on to other pictures.
    first.saved()
    meant = all_of(seen, False) | all_of(seen, True)  # "Select all" takes the seen ones alone.
    assert server.stored(LABEL) == meant

    first.page.evaluate(PRESS_ON_NEW_CARDS, list("yr ay"))
    slow = first.proxy.hold_replies("GET /api/search")
    first.press("m", "n", "r")
    slow.end()
    expect(first.page.locator("body")).to_have_attribute("data-pressed", "true")
    expect(first.said).to_contain_text("Not answered")
    assert (first.verdicts(), server.stored(LABEL)) == ({}, meant)


def test_pictures_that_have_not_arrived_get_no_verdict(server, first):
    images = first.open(label=LABEL).look()
    missing = first.card(images[0]).get_attribute("data-sha256")
    slow = first.proxy.hold_replies(f"GET /api/images/{missing}/thumbnail")
    first.page.reload(wait_until="commit")
    until(lambda: slow.hits)
    expect(first.page.locator(".card.seen")).to_have_count(len(images) - 1)
    first.press("y", "r")
    expect(first.said).to_contain_text("Saved: no")
    assert server.stored(LABEL) == all_of(images[1:], False)


def test_pictures_lost_in_an_outage_come_back_after_it(first):
    first.open(label=LABEL).look()
    lost = first.proxy.drop_requests("GET /api/images")
    first.press("m")
    expect(first.page.get_by_alt_text("Cannot be shown")).to_have_count(18)
    down = first.proxy.drop_requests(READS)
    expect(first.problems).to_contain_text("The server does not answer.")
    expect(first.page.locator("#rest-no")).to_be_disabled()
    lost.end()
    down.end()
    first.look()
    expect(first.page.locator("#rest-no")).to_contain_text("(18)")


def test_the_bar_does_not_answer_for_a_card_that_was_scrolled_away(server, first):
    images = first.open(label=LABEL, words="ember").look()
    first.page.evaluate("scrollTo(0, 700)")
    first.click("#say-yes")
    expect(first.said).to_have_text("Not answered: the current image was out of view")
    assert first.verdicts() == {}
    first.look()
    first.press("n")
    first.saved()
    assert server.stored(LABEL) == {images[0]: False}


def test_a_key_after_an_undo_answers_for_the_undone_card_even_on_the_screen_before(server, first):
    images = first.open(label=LABEL).look()
    first.press("y", "r")
    first.look_at_others(images)
    late = first.proxy.hold_requests("POST /api/undo")
    first.press("u", "y")
    assert first.shown() == images
    late.end()
    first.saved()
    assert first.verdicts() == server.stored(LABEL) == all_of(images[:2], True)


def test_details_answer_only_for_the_picture_that_they_show(server, first):
    images = first.open(label=LABEL).look()
    first.press("Enter")
    expect(first.page.locator("#detail [data-kind=host]")).to_be_visible()
    slow = first.proxy.hold_replies("GET /api/images/")
    first.press("ArrowRight", "y")
    expect(first.page.locator("#detail-title")).to_have_text(images[1])
    expect(first.page.locator("#detail .confirmation")).to_contain_text("Not answered")
    assert first.page.locator("#detail [data-kind]").count() == 0
    assert first.verdicts() == {}
    slow.end()
    until(lambda: first.press("n") or first.verdicts())
    first.saved()
    assert server.stored(LABEL) == {images[1]: False}


def test_a_tab_follows_a_rename_and_never_brings_a_deleted_label_back(server, first):
    server.add_label("class 3")
    images = first.open(label=LABEL).look()
    late = first.proxy.hold_requests(VERDICTS)
    first.press("y")
    server.call("POST", "labels/rename", json={"label": LABEL, "name": "class 2"})
    expect(first.page.locator("h1")).to_have_text("class 2")
    assert (first.shown(), first.shown(".unsaved")) == (images, images[:1])
    late.end()
    first.saved()
    assert server.stored("class 2") == {images[0]: True}

    late = first.proxy.hold_requests(VERDICTS)
    first.press("y", "n")
    server.call("DELETE", "labels", params={"label": "class 2", "imported": True})
    late.end()
    expect(first.problems).to_contain_text("Not saved: 2 verdicts.")
    expect(first.problems).to_contain_text("“class 2” was deleted elsewhere.")
    first.look()
    first.press("y", "r")
    assert (list(server.labels()), server.stored("class 3"), first.verdicts()) == (["class 3"], {}, {})


def test_verdicts_given_while_the_server_is_down_are_saved_after_its_restart(server, first, copy_workspace):
    images = first.open(label=LABEL).look()
    first.press("n")
    first.saved()
    server.kill()
    first.press(*"yyyyy")
    expect(first.problems).to_contain_text("Not saved yet: 5 verdicts.")
    assert first.shown(".unsaved[data-verdict=true]") == images[1:6]
    first.press("r", "m")
    meant = all_of(images, False) | all_of(images[1:6], True)
    expect(first.problems).to_contain_text("Not saved yet: 17 verdicts.")
    expect(first.page.locator("#grid")).to_have_attribute("aria-busy", "false")
    assert first.verdicts() == meant

    (other := copy_workspace()).joinpath("verdicts.sqlite").unlink(missing_ok=True)
    server.start(other)
    server.call("POST", "labels", json={"name": LABEL})
    expect(first.problems).to_contain_text("Open the address that it printed")
    elsewhere = first.new_tab().open()
    expect(first.problems).to_contain_text("This address now serves another workspace")
    assert server.stored(LABEL) == {}
    elsewhere.page.close()
    server.kill()

    server.start()
    first.open(label=LABEL, queue="yes")  # This leaves the page: only the browser's storage has the verdicts now.
    assert set(first.look()) == set(images[1:6])
    assert server.stored(LABEL) == meant
    expect(first.problems).to_be_hidden()
