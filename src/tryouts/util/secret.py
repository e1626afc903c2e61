"""Recognise secrets by the names that they are kept under, such as `api_key`, and hide them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

SECRET_NAME = re.compile(r"(?i)key(?!word)|token(?!s|iz)|secret|passw|auth(?!or\b)|credential|cookie|header|^-hft$")
_NOT_SECRET = {"XAUTHORITY"}  # only a path, and graphical programs need it
_SECRET_PLACE = re.compile(
    r"(?i)(^|/)(\.(ssh|aws|azure|gnupg|kube|secrets)|\.config/(gcloud|gh)|\.docker/config\.json)$"
)
_SECRET_FILE = re.compile(
    r"(?i)\.env([._-].*|rc)?|.*\.(env|key|p12|pfx|p8|ppk|jks|keystore|kdbx|tfvars|tfstate(\.backup)?)|\.(flaskenv|dev\.vars)"
    r"|[._]netrc|\.(pgpass|git-credentials|htpasswd|my\.cnf|s3cfg|boto|vault-token|dockercfg)|kubeconfig"
    r"|id_(rsa|dsa|ecdsa|ed25519)(?!.*\.pub$).*|\.?(.*[._-])?(credentials|secrets)\.(json|ya?ml|toml|ini)|\.?credentials"
    r"|(client_secret|service[_-]?account).*\.json"
)
_SAMPLE = re.compile(r"(?i)(^|[._-])(example|sample|template|tpl|dist|defaults?|schema)($|[._-])")
_MAY_HOLD_LOGIN = re.compile(r"\.(npmrc|pypirc|yarnrc(\.yml)?)|pip\.(conf|ini)|auth\.(toml|json)")
_HOLDS_LOGIN = re.compile(r"""(?i)(token|password|_auth|authident)["']?\s*[=: ]\s*["']?[^\s$"'=:]|://[^\s/$]+@""")
_MAY_HOLD_KEY = ("", ".pem", ".crt", ".asc", ".bak", ".txt", ".json", ".yml", ".yaml", ".toml", ".ini", ".cfg", ".conf")
_HOLDS_KEY = re.compile(r"""-----BEGIN [A-Z ]*PRIVATE KEY|(?i:aws_secret_access_key)["']? *[=:] *["']?[\w/+]{20}""")
_SNIFFED_BYTES = 16 << 10
_LOGIN = re.compile(r"(?<=://)(?<!ssh://)([^\s/'\"<>]+)@([\w.:-]+)")

logins: dict[str, str] = {}  # USER:PASSWORD by host, as taken out of URLs. They last as long as the process


def without_logins(text: str) -> str:
    return _LOGIN.sub(r"\2", text)


def remember_logins(text: str) -> str:
    """Move the logins of the URLs in `text` to `logins`, except those that only name a variable."""
    logins.update({host: login for login, host in _LOGIN.findall(text) if "$" not in login})
    return without_logins(text)


def with_login(url: str) -> str:
    return re.sub(r"(?<=://)[^/]+", lambda host: "@".join(filter(None, (logins.get(host[0]), host[0]))), url, count=1)


def is_secret_variable(name: str) -> bool:
    return name not in _NOT_SECRET and bool(SECRET_NAME.search(name))


def is_secret_file(name: str, content: Path) -> bool:
    """Return whether the file or folder at the relative path `name` looks secret, by that or by its `content`."""
    base = name.rpartition("/")[2]
    if _SECRET_PLACE.search(name):
        return True
    if _SECRET_FILE.fullmatch(base) and not _SAMPLE.search(base):
        return not content.is_dir()
    suffix = os.path.splitext(base)[1].lower()  # noqa: PTH122 (it is quicker)
    sign = _HOLDS_LOGIN if _MAY_HOLD_LOGIN.fullmatch(base) else _HOLDS_KEY if suffix in _MAY_HOLD_KEY else None
    with suppress(OSError):
        if sign and content.is_file():
            with content.open("rb") as file:
                text = file.read(_SNIFFED_BYTES).decode(errors="replace")
            return bool(sign.search(text)) or (suffix == ".pem" and "-----BEGIN" not in text)
    return False


def secret_values() -> list[str]:
    """Return the values of secret environment variables, except short ones, which ordinary text may contain."""
    return [value for name, value in os.environ.items() if is_secret_variable(name) and len(value) >= 8]


def without_secret_values(text: str) -> str:
    for value in secret_values():
        text = text.replace(value, "[hidden]")
    return text


def keys_in(value: object, secret: bool = False) -> Iterator[str]:
    """Yield the strings in a JSON value that are under a secret's name, such as `api_key`."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from keys_in(item, secret or bool(SECRET_NAME.search(name)))
    elif isinstance(value, list):
        for item in value:
            yield from keys_in(item, secret)
    elif secret and isinstance(value, str):
        yield value


def redact_secrets(value: T) -> T:
    """Return a JSON value with "[key]" in place of whatever is under a secret's name, such as `api_key`."""
    hidden: Any = value
    if isinstance(value, dict):
        hidden = {
            name: "[key]" if SECRET_NAME.search(name) and isinstance(item, str | dict | list) else redact_secrets(item)
            for name, item in value.items()
        }
    elif isinstance(value, list):
        hidden = [redact_secrets(item) for item in value]
    return hidden  # type: ignore[no-any-return]
