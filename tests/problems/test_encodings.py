from pathlib import Path

import pytest

from ga_plugins import InputError, read_text
from ga_plugins.utils import files


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "длина;ширина;стоимость\n4;1;9\n"),
        ("koi8-r", "Вечером мы долго сидели у реки и говорили о дороге."),
        ("gb18030", "今天的天气很好，我们一起去公园散步。"),
        ("big5", "今天的天氣很好，我們一起去公園散步。"),
        ("cp932", "これは日本語の文章です。今日はいい天気ですね。"),
        ("cp949", "면적,방,가격\n1,2,3\n"),
        ("cp1253", "εμβαδόν;δωμάτια;τιμή\n1;2;3"),
        ("cp1252", "café,y\n1,2\n"),
        ("cp1252", "Fläche m²;Miete €\n1;2"),
    ],
)
def test_text_is_read_as_typed(encoding, text):
    Path("file").write_bytes(text.encode(encoding))
    assert read_text("file") == text


def test_undecodable_bytes_are_refused(monkeypatch):
    monkeypatch.setattr(files, "detect", lambda data, **options: {"encoding": "utf-8"})
    Path("file").write_bytes(b"ab\xff")
    with pytest.raises(InputError, match="as utf-8: invalid start byte at byte 2"):
        read_text("file")
