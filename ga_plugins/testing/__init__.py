"""For plugin authors: check a problem or an extension on samples."""

from ga_plugins.testing.problem import check

__all__ = ["check"]
