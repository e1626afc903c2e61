"""Where the API takes several names, one will do."""

import os
from collections.abc import Sequence

Name = str | os.PathLike[str]
Names = Name | Sequence[Name]


def listed(names: Names) -> list[str]:
    return [os.fspath(names)] if isinstance(names, str | os.PathLike) else [os.fspath(name) for name in names]
