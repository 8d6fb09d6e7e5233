"""Small files of text."""

from pathlib import Path

from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import read_bytes


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text. Save it as UTF-8.", path) from None


def read_yaml(path: Path) -> dict[str, object]:
    """Lists, mappings and text only: a class called `no` stays a word, and no tag builds an object."""
    import yaml

    try:
        document = yaml.load(read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"is not valid YAML: {getattr(error, 'problem', error)}."
        raise InputError(problem, path, row=mark and mark.line + 1) from None
    return document if isinstance(document, dict) else {}
