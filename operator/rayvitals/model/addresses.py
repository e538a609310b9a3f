"""Tests on IP addresses. Each accepts any text, since it may be a host name."""

import functools
import ipaddress

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

# Besides the link-local ranges, clouds serve instance credentials from these.
_METADATA = (ipaddress.ip_network("fd00:ec2::/32"), ipaddress.ip_network("100.100.100.200/32"))


@functools.lru_cache(maxsize=2**14)  # each evaluation parses every pod's address
def parse(text: str) -> Address | None:
    try:
        address = ipaddress.ip_address(text.strip("[]"))
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, ipaddress.IPv6Address) else address


def is_loopback(text: str) -> bool:
    address = parse(text)
    return address is not None and address.is_loopback


def is_link_local(text: str) -> bool:
    address = parse(text)
    return address is not None and (address.is_link_local or any(address in network for network in _METADATA))


def is_in(text: str, network: str) -> bool:
    address = parse(text)
    try:
        return address is not None and address in ipaddress.ip_network(network.strip("[]"), strict=False)
    except ValueError:
        return False
