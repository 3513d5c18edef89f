"""Where a crawl may go: which URLs belong to the site, and which addresses are on the public internet."""

import socket
from collections.abc import Sequence
from ipaddress import IPv6Address, ip_address, ip_network

from ada_url import URL

from tagweave.errors import InputError
from tagweave.sources import limits
from tagweave.sources.urls import canonical

_DEFAULT_PORTS = {"http:": "80", "https:": "443"}
_GLOBAL_IPV6 = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# What `is_global` lets through on some versions of Python: protocol assignments, tunnels that wrap any IPv4
# address, and Azure's platform address, which is public in form only.
_NOT_PUBLIC = [ip_network(block) for block in ("192.0.0.0/24", "168.63.129.16/32", "2001::/23", "2002::/16")]


def web_url(text: str) -> str | None:
    """The canonical form of an http or https URL. One with a password would put it in the archive."""
    try:
        url = URL(text)
    except ValueError:
        return None
    if url.protocol not in _DEFAULT_PORTS or url.username or url.password or len(url.href) > limits.URL_CHARACTERS:
        return None
    return canonical(url.href)


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if ip.ipv4_mapped or ip in _NAT64:
            return is_public(str(ip_address(ip.packed[-4:])))
        if ip not in _GLOBAL_IPV6:
            return False
    return ip.is_global and not ip.is_multicast and not any(ip in block for block in _NOT_PUBLIC)


def is_this_machine(family: socket.AddressFamily, address: str) -> bool:
    """A server's own public address reaches services behind its firewall. Asking for the route sends no packet."""
    with socket.socket(family, socket.SOCK_DGRAM) as route:
        route.connect((address, 9))
        return bool(route.getsockname()[0] == address)


class Site:
    """A host, with or without `www.`, over http or https."""

    def __init__(self, start: str) -> None:
        self._key = self._key_of(start)

    def __contains__(self, url: str) -> bool:
        return self._key_of(url) == self._key

    @staticmethod
    def _key_of(url: str) -> tuple[str, str]:
        parts = URL(url)
        return parts.hostname.rstrip(".").removeprefix("www."), parts.port


class AllowedHosts:
    """The hosts that the user named, which alone may be at private addresses."""

    def __init__(self, allowed_hosts: Sequence[str], start: str | None = None) -> None:
        self._named = {_host_and_port(host) for hosts in allowed_hosts for host in hosts.split(",")}
        # Typing an address names it. Typing a domain does not name whatever its owner makes it resolve to.
        if start and _is_address_itself(URL(start).hostname):
            self._named.add(_host_and_port(start))

    def __contains__(self, url: str) -> bool:
        host, port = _host_and_port(url)
        return (host, port) in self._named or (host, "") in self._named


def _host_and_port(text: str) -> tuple[str, str]:
    """The port is empty for a bare host, which stands for all its ports."""
    text = text.strip()
    is_url = "://" in text
    if not is_url and text.count(":") > 1 and "[" not in text:
        text = f"[{text}]"
    try:
        url = URL(text if is_url else f"http://{text}")
    except ValueError:
        raise InputError(f"--allow-host takes HOST or HOST:PORT, not {text!r}.") from None
    has_port = is_url or ":" in text.rpartition("]")[2]
    return url.hostname, url.port or (_DEFAULT_PORTS.get(url.protocol, "") if has_port else "")


def _is_address_itself(host: str) -> bool:
    try:
        ip_address(host.strip("[]"))
    except ValueError:
        return host == "localhost"
    return True
