"""Chooses TLS for a connection, unless the caller opts out or the service is on this machine."""

import ipaddress

import grpc


def address_and_credentials(
    target: str, credentials: grpc.ChannelCredentials | None
) -> tuple[str, grpc.ChannelCredentials | None]:
    """Returns the address to give gRPC, and the credentials, which are None for no TLS."""
    if target.startswith("http://"):
        if credentials is not None:
            raise ValueError("credentials need HOST:PORT or https://; http:// is not encrypted")
        return target.removeprefix("http://"), None
    if credentials is None and is_local(target):
        return target, None
    return target.removeprefix("https://"), credentials or grpc.ssl_channel_credentials()


def is_local(target: str) -> bool:
    if target.startswith(("unix:", "unix-abstract:")):
        return True
    host = target.removeprefix("dns:///").rpartition(":")[0].strip("[]")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return address.is_loopback or address.is_unspecified
