"""Opens the connection, with TLS unless the caller opts out or the service is on this machine."""

import ipaddress
from collections.abc import Sequence

import grpc


def open_channel(
    target: str,
    credentials: grpc.ChannelCredentials | None,
    options: Sequence[tuple[str, int | str]],
) -> grpc.Channel:
    if target.startswith("http://"):
        if credentials is not None:
            raise ValueError("credentials need HOST:PORT or https://; http:// is not encrypted")
        return grpc.insecure_channel(target.removeprefix("http://"), options)
    if credentials is None and is_local(target):
        return grpc.insecure_channel(target, options)
    credentials = credentials or grpc.ssl_channel_credentials()
    return grpc.secure_channel(target.removeprefix("https://"), credentials, options)


def is_local(target: str) -> bool:
    if target.startswith(("unix:", "unix-abstract:")):
        return True
    host = target.removeprefix("dns:///").rpartition(":")[0].strip("[]")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return address.is_loopback or address.is_unspecified
