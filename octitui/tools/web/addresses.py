"""Tells the public internet from this machine and its network."""

import glob
import ipaddress
import socket
from typing import TYPE_CHECKING

from octitui.agent.tool import ToolError, Verdict

if TYPE_CHECKING:
    from yarl import URL

_NAT64 = "64:ff9b::/96"


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        # Several kinds of IPv6 address only wrap one of IPv4.
        is_wrapper = ip in ipaddress.ip_network(_NAT64) or int(ip) < 2**32
        inner = ipaddress.IPv4Address(int(ip) % 2**32) if is_wrapper else None
        if ip.is_site_local:
            return False
        ip = ip.ipv4_mapped or ip.sixtofour or inner or ip
    return ip.is_global and not ip.is_multicast


def web_url(text: str) -> "URL":
    """Read by the parser of the HTTP client, so that both mean the same host."""
    from yarl import URL

    try:
        url = URL(text.strip() if "://" in text else f"https://{text.strip()}")
        if url.scheme in ("http", "https") and url.raw_host and url.port and "\\" not in text:
            return url
    except ValueError:
        pass
    raise ToolError(f'"{text}" is not an http or https address.')


def resolve(url: "URL") -> list[str]:
    """Blocks. Empty if the name is not known here."""
    try:
        found = socket.getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(str(each[4][0]) for each in found))


def is_private(url: "URL", addresses: list[str]) -> bool:
    """A proxy may know a name that this machine does not. Without a dot, it is a local one."""
    return not all(map(is_public, addresses)) if addresses else "." not in (url.raw_host or "")


def ask_for(tool: str, url: "URL") -> Verdict:
    reason = f"{url.host} is on this machine or its private network."
    return Verdict("ask", reason, (f"{tool}({glob.escape(str(url.origin()))}/*)",))
