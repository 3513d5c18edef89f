import pytest

from tagweave import logins


@pytest.fixture(autouse=True)
def no_logins(monkeypatch, tmp_path):
    monkeypatch.setattr(logins, "_given", {})
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))


@pytest.mark.parametrize(
    "login",
    ["TOKEN", "jo:pass", "jo:pa/ss", "jo:/pass", "jo:12/34", "jo:p@ss", "jo:p@s/s", "jo:a?b=c#d", "jo@a.org:x/y"],
)
@pytest.mark.parametrize("place", ["host.example/a.warc", "127.0.0.1:8000/logo@2x.png"])
def test_user_info_is_neither_shown_nor_stored(login, place):
    url = f"https://{login}@{place}"
    assert logins.shown(url) == logins.stored(url) == f"https://{place}"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://KEY:se/cr+et@bucket/a.warc", "s3://bucket/a.warc"),
        ("zip://a.warc::https://jo:x@host.example/b.zip", "zip://a.warc::https://host.example/b.zip"),
        ("https://jo:x@[::1]:80/a.warc", "https://[::1]:80/a.warc"),
        ("https://host.example/a.warc?TOKEN", "https://host.example/a.warc"),
        ("https://host.example/a.warc?by=jo@a.org&sig=x/y", "https://host.example/a.warc"),
    ],
)
def test_other_places_of_a_login(url, shown):
    assert logins.shown(url) == shown


@pytest.mark.parametrize(
    "url",
    [
        "https://host.example:8080/jo@a.org/logo@2x.png",
        "http://nas:8080/logo@2x.png",
        "http://[::1]:80/jo@a.org/a.warc",
        "s3://bucket/jo@a.org/a?.warc",
        "hf://datasets/org/name@main/a.parquet",
        "abfs://container@account.dfs.core.windows.net/a.warc",
        "https://host.example/get?id=5&download=true",
        "photos/jo:x@y/what?a=b.jpg",
    ],
)
def test_what_is_no_login_stays(url):
    assert logins.stored(url) == logins.with_login(url) == url


def test_a_new_signature_names_the_same_file_and_another_query_does_not():
    def stored(query):
        return logins.stored(f"https://host.example/get?{query}")

    assert stored("doc=1&X-Amz-Date=1&X-Amz-Signature=a") == stored("doc=1&X-Amz-Date=2&X-Amz-Signature=b")
    assert stored("doc=1&token=a") != stored("doc=2&token=a")
    assert logins.stored(stored("doc=1&token=a")) == stored("doc=1&token=a")


def test_a_login_goes_only_to_its_own_scheme_host_and_port(tmp_path):
    logins.remember_all(["https://a:1@host.example/a/x.warc", "https://b:2/3@host.example/b/x.warc"])
    (tmp_path / "netrc").write_text("default login any password where")
    assert logins.with_login("https://host.example/a/y.warc") == "https://a:1@host.example/a/y.warc"
    assert logins.with_login("https://host.example/b/y.warc") == "https://b:2%2F3@host.example/b/y.warc"
    for other in "http://host.example/a", "https://host.example:444/a", "https://host.example.org/a":
        assert logins.with_login(other) == other
