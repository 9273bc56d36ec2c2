"""Stands in for `ssl`, which HTTP clients import and set up.

The host makes every TLS connection and always verifies it, so a context's settings have no effect.
"""

import enum
from typing import Any, NoReturn

# urllib3 warns of any other kind.
OPENSSL_VERSION = "OpenSSL (none: the host does TLS)"
OPENSSL_VERSION_INFO = (3, 0, 0, 0, 0)
OPENSSL_VERSION_NUMBER = 0x30000000
HAS_NEVER_CHECK_COMMON_NAME = HAS_SNI = True

CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = range(3)
PROTOCOL_TLS = PROTOCOL_SSLv23 = 2
PROTOCOL_TLSv1_2, PROTOCOL_TLS_CLIENT = 5, 16

Purpose = enum.Enum("Purpose", "SERVER_AUTH CLIENT_AUTH")
TLSVersion = enum.IntEnum(
    "TLSVersion", "MINIMUM_SUPPORTED SSLv3 TLSv1 TLSv1_1 TLSv1_2 TLSv1_3 MAXIMUM_SUPPORTED"
)
VerifyMode = int


class SSLError(OSError):
    pass


class SSLCertVerificationError(SSLError, ValueError):
    pass


CertificateError = SSLCertVerificationError
SSLEOFError = SSLSyscallError = SSLWantReadError = SSLWantWriteError = SSLZeroReturnError = SSLError


class SSLSocket:
    pass


class SSLObject:
    pass


class SSLContext:
    check_hostname = True
    verify_mode = CERT_REQUIRED
    options = verify_flags = 0
    post_handshake_auth = None

    def __init__(self, protocol: int = PROTOCOL_TLS_CLIENT) -> None:
        self.protocol = protocol

    def _ignore(self, *_arguments: Any, **_options: Any) -> None:
        pass

    load_default_certs = load_verify_locations = set_default_verify_paths = _ignore
    set_alpn_protocols = set_ciphers = _ignore

    def _refuse(self, *_arguments: Any, **_options: Any) -> NoReturn:
        raise SSLError("a plugin has no TLS of its own, so no TLS socket or client certificate")

    load_cert_chain = wrap_bio = wrap_socket = _refuse


def __getattr__(name: str) -> int:
    """Any other flag or protocol."""
    if name.startswith(("HAS_", "OP_", "PROTOCOL_", "VERIFY_")):
        return 0
    raise AttributeError(f"a plugin's `ssl` is a stand-in, and has no `{name}`")


def create_default_context(*_arguments: Any, **_options: Any) -> SSLContext:
    return SSLContext()


_create_default_https_context = _create_unverified_context = create_default_context
