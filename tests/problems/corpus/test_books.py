import string
from pathlib import Path

import pytest
from ga_problems.corpus.books import read_sentences

from ga_plugins import InputError

STORY = "Mr. Grey didn’t come\nhome--he sailed. “Too short. The _sea_ is wide. It is\ncold!”\n"
SENTENCES = ["mr grey didnt come home he sailed", "the sea is wide"]
LICENCE = "\n\nThese words belong to the licence.\n\n"


def read_book_text(text, encoding="utf-8"):
    Path("book.txt").write_bytes(text.encode(encoding))
    return read_sentences("book.txt")


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("", ""),
        ("", "End of the Project Gutenberg EBook of Grey, by Anon"),
        (
            "*** START OF THE PROJECT GUTENBERG EBOOK GREY ***",
            "*** END OF THE PROJECT GUTENBERG EBOOK GREY ***",
        ),
        (
            "***START OF THIS PROJECT GUTENBERG EBOOK A TITLE\nOF TWO LONG LINES***\n\n"
            "Produced by many kind\nvolunteers",
            "End of Project Gutenberg’s Grey, by Anon",
        ),
        (
            "*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*Ver.04.29.93*END*",
            "End of this Project Gutenberg Etext of Grey",
        ),
        ("", f"End of Project Gutenberg Etext{LICENCE}*END THE SMALL PRINT! FOR ETEXTS*END*"),
    ],
)
def test_the_licence_is_left_out(start, end):
    text = f"{start and LICENCE + start}\n\n{STORY}\n{end and end + LICENCE}"
    assert read_book_text(text) == SENTENCES


def test_encodings_and_line_ends():
    assert read_book_text(STORY.replace("\n", " \r\n"), "utf-16") == SENTENCES


def test_a_heading_is_not_glued_to_the_next_paragraph():
    assert read_book_text(f"The first chapter\n \n{STORY}") == ["the first chapter", *SENTENCES]


def test_a_long_speech_in_single_quotes_is_split():
    assert read_book_text(f"‘{'The sea is wide. ' * 50}’") == ["the sea is wide"] * 50


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Le cafe\u0301 est fermé. « Où irons-nous ? »", ["le café est fermé", "où irons nous"]),
        ("Мороз и солнце! День чудесный.", ["мороз и солнце", "день чудесный"]),
        ("यह पहला वाक्य है। यह दूसरा वाक्य है।", ["यह पहला वाक्य है", "यह दूसरा वाक्य है"]),
        (
            "他說：「今天天氣很\n好，我們出去。明天下雨就留在家裡看書。」",
            ["他說今天天氣很好我們出去", "明天下雨就留在家裡看書"],
        ),
    ],
)
def test_any_script(text, sentences):
    assert read_book_text(text) == sentences


@pytest.mark.parametrize("text", ["", "Too short.", "1234567890 1234567890"])
def test_a_book_without_sentences_is_refused(text):
    with pytest.raises(InputError, match="no sentence"):
        read_book_text(text)


@pytest.mark.parametrize(
    ("name", "count"), [("alice-11-0.txt", 1330), ("pride-and-prejudice-1342-0.txt", 5917)]
)
def test_english_books(data, name, count):
    sentences = read_sentences(data / "books" / name)
    assert len(sentences) == pytest.approx(count, rel=0.02)
    text = " ".join(sentences)
    assert set(text) == set(string.ascii_lowercase + " ")
    assert "gutenberg" not in text


def test_the_chinese_book_splits_at_its_full_stops(data):
    path = data / "books" / "zh-fu-sheng-liu-ji-25192-0.txt"
    sentences = read_sentences(path)
    assert sentences[2] == "因思關雎冠三百篇之首被列夫婦於首卷余以次遞及焉"
    assert sentences[-1] == "所謂登州海市竟無從一見"
    assert max(map(len, sentences)) < 100
