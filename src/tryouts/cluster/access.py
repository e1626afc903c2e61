"""Who may connect, and how. A worker runs what it is sent, so both ends prove that they hold the credentials."""

import datetime
import logging
import os
import re
import ssl
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import dask
from distributed.security import Security

from ..errors import ServerError, UsageError
from ..models.endpoint import is_loopback
from ..util.folders import config_dir
from ..util.text import user_path

PORT = 8786
_ROLES = ("client", "scheduler", "worker")
# OpenSSL's reasons for refusing a peer. A scheduler that is down or ends in mid-handshake gives TLS errors too.
_REFUSED = re.compile(r"CERTIFICATE_VERIFY_FAILED|ALERT_(?:UNKNOWN_CA|DECRYPT_ERROR|ACCESS_DENIED|\w*CERTIFICATE)")


def silence_timeout_s() -> float:
    """Return how long a machine may be silent before it counts as lost."""
    with suppress(ValueError):
        if 1 <= (seconds := float(os.environ.get("TRYOUTS_CLUSTER_PATIENCE") or 20)) <= 3600:
            return seconds
    raise UsageError("TRYOUTS_CLUSTER_PATIENCE takes a number of seconds from 1 to 3600.")


def full_address(address: str) -> str:
    """Add the default scheme and port to a scheduler's address."""
    with suppress(ValueError):
        parts = urlsplit(address if "://" in address else f"tls://{address}")
        if parts.scheme in ("tls", "tcp") and parts.hostname and not parts.username and not parts.path.strip("/"):
            return f"{parts.scheme}://{parts.netloc}{'' if parts.port else f':{PORT}'}"
    raise UsageError(f"{address!r} is not the address of a scheduler. Write it like tls://host:{PORT}.")


def credentials_path() -> Path:
    given = os.environ.get("TRYOUTS_CREDENTIALS")
    return user_path(given).absolute() if given else config_dir() / "cluster.pem"


def make_credentials() -> Path:
    """Write the cluster's key and self-signed certificate to one file, unless it exists, and return its path."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    if (path := credentials_path()).exists():
        return path
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "tryouts cluster")])
    # It is valid from two days ago, since clocks differ.
    valid = now - datetime.timedelta(days=2), now + datetime.timedelta(days=3650)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *valid)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
        file.write(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    return path


def security_for(address: str) -> Security:
    """Return the TLS settings for a scheduler: none for `tcp://`, else Dask's own if it has any, else ours."""
    if address.startswith("tcp://"):
        if not is_loopback(address) and os.environ.get("TRYOUTS_NO_TLS") != "1":  # --no-tls sets it
            raise UsageError(
                f"{address} has no authentication, so whoever can reach it could run code on this machine. "
                "Use tls://, or on a network that only you can use, give --no-tls."
            )
        return Security(require_encryption=False)
    if dask.config.get("distributed.comm.tls.ca-file", None) and not os.environ.get("TRYOUTS_CREDENTIALS"):
        return Security(require_encryption=True)
    return load_credentials()


def load_credentials() -> Security:
    if not (path := credentials_path()).is_file():
        raise UsageError(
            f"There are no credentials at {path}. Copy there the file that `tryouts cluster` names, "
            "or give --credentials FILE."
        )
    if os.name != "nt" and path.stat().st_mode & 0o077:
        raise UsageError(f"Others can read {path}, and so could run code on your workers. Run: chmod 600 {path}")
    files = {f"tls_{role}_{part}": str(path) for role in _ROLES for part in ("key", "cert")}
    security = Security(require_encryption=True, tls_ca_file=str(path), tls_min_version=ssl.TLSVersion.TLSv1_3, **files)
    try:
        security.get_connection_args("client")
    except ssl.SSLError:
        raise UsageError(f"{path} holds no credentials. Copy the file that `tryouts cluster` names again.") from None
    return security


@contextmanager
def explaining_connection_errors(address: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:
        causes: list[BaseException] = [error]
        while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
            causes.append(cause)
        if any(_REFUSED.search(str(cause)) for cause in causes):
            raise UsageError(
                f"{address} and this machine do not accept each other's credentials. "
                f"Copy the cluster's own file to {credentials_path()}."
            ) from None
        hint = " If it wants credentials, write tls:// in place of tcp://." if address.startswith("tcp://") else ""
        raise ServerError(
            f"Cannot reach a scheduler at {address}. Start `tryouts cluster` there, or check the address.{hint}"
        ) from None


def prepare_process() -> None:
    """Allow enough open files for a connection per case in flight, and silence Dask's log, which repeats ours."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_240)), hard))
    if not os.environ.get("TRYOUTS_CLUSTER_LOG"):
        for name in ["distributed", "tornado", *logging.root.manager.loggerDict]:
            if name.partition(".")[0] in ("distributed", "tornado"):
                logging.getLogger(name).setLevel(logging.CRITICAL + 1)
