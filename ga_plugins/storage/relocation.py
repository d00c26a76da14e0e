"""Update the paths in saved data after a project was copied or moved with its saved runs."""

import re
from pathlib import Path, PureWindowsPath


def find_project_root(output_directory: Path, relative_directory: str) -> Path | None:
    """Return the directory in which `output_directory` has the path `relative_directory`."""
    parts = output_directory.resolve().parts
    relative_parts = _split_path(relative_directory)
    root_length = len(parts) - len(relative_parts)
    return Path(*parts[:root_length]) if parts[root_length:] == relative_parts else None


def relocate_data(data: object, old_root: str, new_root: Path) -> object:
    """Return the JSON `data` with each path in `old_root` moved to `new_root`, if it exists."""
    # A path is the whole text, precedes ":Class", or ends the name of a fingerprint entry.
    pattern = re.compile(rf"(the file |the code in )?{re.escape(old_root)}[/\\](.+?)(:[\w.]+)?")

    def relocate_item(item: object) -> object:
        if isinstance(item, dict):
            return {relocate_item(key): relocate_item(value) for key, value in item.items()}
        if isinstance(item, list):
            return list(map(relocate_item, item))
        if isinstance(item, str) and (match := pattern.fullmatch(item)):
            prefix, relative_path, suffix = match.groups(default="")
            new_path = new_root.joinpath(*_split_path(relative_path))
            return f"{prefix}{new_path}{suffix}" if new_path.exists() else item
        return item

    return relocate_item(data)


def _split_path(path: str) -> tuple[str, ...]:
    """Split `path` at either separator, as it may come from another operating system."""
    return PureWindowsPath(path).parts
