"""The login in a URL: its user info, or a query that may be a signature. It lives in this process and in no file."""

import hashlib
import netrc
import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote, unquote, urlsplit

VARIABLE = "TAGWEAVE_LOGINS"
ADVICE = f"Give the URL with its login to `tagweave add` again, or put it in {VARIABLE}."

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+(://|::)")
# Where `@` follows a container or a repository, and not a login.
_NO_USER_INFO = ("abfs", "abfss", "az", "wasb", "wasbs", "oci", "git", "github")
_HOST = r"(?:(?:[\w-]+\.)+[\w-]+|localhost|\[[\w:.]+\])(?::\d+)?"
# A password may hold `/`, `?` or `@` unescaped, and a path may hold `@`. The first pattern that fits decides.
_USER_INFO = (
    re.compile(rf"([^/?#]*@)(?={_HOST}(?:[/?]|\Z))"),
    re.compile(rf"(?!{_HOST}(?:[/?]|\Z))([^/:?]*:.*?@)(?={_HOST}/)"),
    re.compile(r"([^/?#]*@)"),
    re.compile(r"([^/:?[]*:(?!\d+(?:[/?]|\Z)).*?@)(?=[^/@]*(?:/|\Z))"),
)
_WITHHELD = "?withheld="
_HARMLESS = re.compile(r"(id|file(name)?|name|path|download|dl|raw|format|alt|export|ref|rev|version(id)?)=.*", re.I)
# The fields that differ between two signatures of one file. Azure's are `se`, `sv`, `skoid` and so on.
_SIGNING = re.compile(r"x-\w+-|s[a-z]{1,4}=|[^=]*(sig|token|secret|pass|auth|cred|expire|policy|access|api.?key)", re.I)

_given: dict[str, str] = {}  # By the URL without its login.


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def split(url: str) -> tuple[str, str, str, str]:
    """The scheme with its `://`, the user info with its `@`, the host and path, and the query with its `?`."""
    if not is_url(url) or "://" not in url:
        return "", "", url, ""
    # In a chain such as zip://a.warc::https://host/b.zip, the last link is the one that leaves the machine.
    *_, start = re.finditer(r"(?:\A|::)([a-zA-Z][a-zA-Z0-9+.-]+)(://|(?=::))", url)
    scheme, rest = start[1].lower(), url[start.end() :]
    matches = () if scheme in _NO_USER_INFO else (pattern.match(rest) for pattern in _USER_INFO)
    user = next((match[1] for match in matches if match), "")
    rest = rest.removeprefix(user)
    # Outside HTTP, a `?` is mostly a wildcard.
    query = re.search(r"\?.+" if scheme.startswith("http") else r"\?[^/]*=.*", rest)
    return url[: start.end()], user, rest[: query.start()] if query else rest, query[0] if query else ""


def shown(url: str) -> str:
    """The form for messages and exports."""
    scheme, _, place, _ = split(url)
    return scheme + place


def without_user(address: str) -> str:
    """For a page or an image, whose query is a part of its name."""
    scheme, _, place, query = split(address)
    return scheme + place + query


def stored(url: str) -> str:
    """The form for workspaces. A hash stands for the query, which may be all that tells two files apart."""
    scheme, _, place, query = split(url)
    fields = query[1:].split("&")
    if query and not query.startswith(_WITHHELD) and not all(map(_HARMLESS.fullmatch, fields)):
        naming = "&".join(field for field in fields if not _SIGNING.match(field))
        query = _WITHHELD + hashlib.sha256(os.fsencode(naming)).hexdigest()[:8]
    return scheme + place + query


def remember(url: str) -> str:
    """Keep the URL's login for as long as this process runs. Returns its stored form."""
    if (bare := stored(url)) != url:
        _given[bare] = url
    return bare


def known() -> tuple[str, ...]:
    """Every URL with a login that this process has, for `remember_all` in a worker."""
    return (*os.environ.get(VARIABLE, "").split(), *_given.values())


def remember_all(urls: Iterable[str]) -> None:
    for url in urls:
        remember(url)


def with_login(url: str) -> str:
    """A stored URL as it can be requested. Raises PermissionError if that takes a query which nobody has given."""
    listed = _listed(os.environ.get(VARIABLE, ""))
    scheme, user, place, query = split(_given.get(url) or listed.get(url) or url)
    if query.startswith(_WITHHELD):
        raise PermissionError(f"its signature is not stored. {ADVICE}")
    user = user or _user_of_host(scheme, place, [*listed.values(), *_given.values()]) or _netrc_user(scheme, place)
    if user and scheme.lower().endswith(("http://", "https://")):
        name, colon, password = user[:-1].partition(":")
        user = f"{quote(unquote(name), safe='')}{colon}{quote(unquote(password), safe='')}@"
    return scheme + user + place + query


def scrubbed(text: str, url: str = "") -> str:
    """A library's message without the login of `url`, and without that of any URL in it."""
    _, user, _, query = split(url)
    for secret in filter(None, (user, query)):
        text = text.replace(secret, "")
    return re.sub(r"[a-zA-Z][a-zA-Z0-9+.-]+://[^\s'\"]+", lambda match: shown(match[0]), text)


@lru_cache(1)
def _listed(urls: str) -> dict[str, str]:
    return {stored(url): url for url in urls.split()}


def _user_of_host(scheme: str, place: str, urls: Sequence[str]) -> str:
    """The user info given for the same scheme, host and port. Of several, that of the nearest path."""
    host = place.partition("/")[0]
    users = [
        (len(posixpath.commonpath([place, other])), order, user)
        for order, (other_scheme, user, other, _) in enumerate(split(url) for url in urls if "@" in url)
        if user and other_scheme.rpartition("::")[2] == scheme.rpartition("::")[2] and other.partition("/")[0] == host
    ]
    return max(users)[2] if users else ""


def _netrc_user(scheme: str, place: str) -> str:
    """A `default` entry is passed over: it would go to any host."""
    if scheme.lower().endswith(("http://", "https://", "ftp://")):
        with suppress(OSError, netrc.NetrcParseError, KeyError, ValueError):
            name, _, password = netrc.netrc(os.environ.get("NETRC")).hosts[urlsplit(f"//{place}").hostname or ""]
            return f"{name}:{password}@" if scheme.lower().endswith("ftp://") else f"{quote(name)}:{quote(password)}@"
    return ""
