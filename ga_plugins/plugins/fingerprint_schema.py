"""The saved form of a fingerprint, and the changes that a comparison of two reports."""

import hashlib
from collections.abc import Buffer
from enum import StrEnum
from typing import Literal

from msgspec import Struct

DIGEST_LENGTH = 32


class Kind(StrEnum):
    """What a dependency is."""

    GENOME = "genome"
    OBJECTIVES = "objectives"
    OPTION = "option"
    MODULE = "module"
    FUNCTION = "function"
    VARIABLE = "variable"
    FILE = "file"
    EVALUATION_FILE = "evaluation file"
    """A file that the fitness reads or runs during its calls."""
    ENVIRONMENT = "environment"


_DESCRIPTIONS = {
    Kind.GENOME: "the genome",
    Kind.OBJECTIVES: "the objectives",
    Kind.OPTION: "the option {name}",
    Kind.MODULE: "the code in {name}",
    Kind.FUNCTION: "the function {name}",
    Kind.VARIABLE: "the variable {name}",
    Kind.FILE: "the file {name}",
    Kind.EVALUATION_FILE: "the file {name}",
    Kind.ENVIRONMENT: "the environment variable {name}",
}


class Change(Struct, frozen=True):
    """A dependency that differs from its saved state."""

    kind: Kind
    name: str

    @property
    def is_code(self) -> bool:
        return self.kind in (Kind.MODULE, Kind.FUNCTION)

    def describe(self) -> str:
        """Return the change as a phrase for a message."""
        return _DESCRIPTIONS[self.kind].format(name=self.name)


class Dependency(Struct, frozen=True, forbid_unknown_fields=True):
    """One input of a problem's scores."""

    kind: Kind
    key: str
    """Identifies the dependency among those of its kind, in any process."""
    name: str
    """The name that messages show."""
    digests: dict[str, str]
    """A digest by each method. A method that depends on a version has that version in its name."""

    def differs_from(self, other: Dependency) -> bool:
        """Return whether the two share a digest method, and no shared method finds them equal."""
        methods = self.digests.keys() & other.digests.keys()
        return bool(methods) and all(
            self.digests[method] != other.digests[method] for method in methods
        )


class Fingerprint(Struct, frozen=True, forbid_unknown_fields=True):
    """All dependencies of a problem. Formats 1 and 2 saved a flat mapping with no `version`."""

    version: Literal[3]
    dependencies: list[Dependency]


def compute_digest(content: str | Buffer) -> str:
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:DIGEST_LENGTH]
