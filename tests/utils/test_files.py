"""Reading text files."""

from pathlib import Path

import pytest

import ga_plugins as ga


@pytest.mark.parametrize(
    "text",
    [
        'target = "a+AGEAYg-c"',
        "x,price\n1,£5\n2,£7\n",
        "x;price\n1;5 €\n2;7 €\n",
        "x,y\n1,–5\n2,–7\n",
    ],
)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_text_is_decoded_in_each_encoding(text, encoding):
    Path("file").write_bytes(text.encode(encoding))
    assert ga.read_text("file") == text
