"""Split a plain-text book into normalised sentences, the targets of the weasel."""

import os
import re
import unicodedata
from collections.abc import Iterator

lazy import sentencex

from ga_plugins import InputError, read_text

MAX_BOOK_BYTES = 50_000_000
MIN_SENTENCE_LENGTH = 11
HEADER_LENGTH = 5000  # characters that are searched for the language
MAX_QUOTATION_LENGTH = 500  # a longer sentence is split inside single quotation marks too

# Project Gutenberg has marked a book's start and end in several ways since the 1990s.
_START_MARKER = re.compile(
    r"^[ \t]*(?:\*{3} ?START OF (?:TH(?:E|IS) )?(?:COPYRIGHTED )?PROJECT GUTENBERG"
    r"(?:[^*]{0,300}\*{3}|.*)|\*END\*? ?THE SMALL PRINT.*)",
    re.IGNORECASE | re.MULTILINE,
)
_END_MARKER = re.compile(
    r"^[ \t*]{0,20}(?:(?:THE )?END OF (?:TH(?:E|IS) )?(?:COPYRIGHTED )?PROJECT GUTENBERG"
    r"|START: FULL LICENSE)",
    re.IGNORECASE | re.MULTILINE,
)
_CREDIT = re.compile(
    r"\A\s*(?:Produced|E-?text prepared|Transcribed) (?:by|from) .*(?:\n.+){0,5}\n\n"
)
# sentencex never splits inside quotation marks, so a long speech would stay one sentence.
_QUOTES = re.compile('["“”„‟«»‹›「」『』〝〞＂]')
_SINGLE_QUOTES = re.compile("['`‘’‚‛]")
# Chinese, Japanese and Thai put no spaces between words, so a line may break inside one.
_UNSPACED_SCRIPTS = (
    "\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff"
)
_BREAK_IN_WORD = re.compile(f"(?<=[{_UNSPACED_SCRIPTS}])\n(?=[{_UNSPACED_SCRIPTS}])")
# Abbreviations differ by language. Without a header that names one, English rules apply.
_LANGUAGE_CODES = {
    "dutch": "nl",
    "french": "fr",
    "german": "de",
    "greek": "el",
    "italian": "it",
    "portuguese": "pt",
    "russian": "ru",
    "spanish": "es",
}


def read_sentences(path: str | os.PathLike[str]) -> list[str]:
    """Return the sentences of the book at `path` in lower case, with only letters and spaces.

    Sentences shorter than `MIN_SENTENCE_LENGTH` are omitted.
    """
    text = unicodedata.normalize("NFC", read_text(path, MAX_BOOK_BYTES).removeprefix("\ufeff"))
    text = "\n".join(line.strip() for line in text.split("\n"))
    language_match = re.search(r"^Language: (\w+)", text[:HEADER_LENGTH], re.MULTILINE)
    language = _LANGUAGE_CODES.get(language_match[1].lower(), "en") if language_match else "en"
    text = _BREAK_IN_WORD.sub("", _QUOTES.sub("", _strip_licence(text)))
    translation_table = {
        ord(character): _normalize_character(character) for character in set(text.lower())
    }
    sentences = [
        " ".join(sentence.lower().translate(translation_table).split())
        for paragraph in text.split("\n\n")
        for sentence in _split_sentences(" ".join(paragraph.split()), language)
    ]
    sentences = [sentence for sentence in sentences if len(sentence) >= MIN_SENTENCE_LENGTH]
    if not sentences:
        raise InputError(f"{path} has no sentence of {MIN_SENTENCE_LENGTH} or more characters.")
    return sentences


def _split_sentences(paragraph: str, language: str) -> Iterator[str]:
    """Yield the sentences of `paragraph` by the rules of the ISO 639-1 code `language`."""
    try:
        segment = sentencex.segment  # triggers the lazy import
    except ImportError:  # it has no build for Windows on ARM
        raise InputError("Splitting a book needs sentencex: pip install sentencex") from None

    for sentence in segment(language, paragraph):
        if len(sentence) > MAX_QUOTATION_LENGTH:
            yield from segment(language, _SINGLE_QUOTES.sub("", sentence))
        else:
            yield sentence


def _strip_licence(text: str) -> str:
    """Return `text` without Project Gutenberg's header, credits and licence."""
    if start := _START_MARKER.search(text):
        # The oldest files have their small print after the book.
        end = _END_MARKER.search(text, 0, start.start())
        if end is None:
            text = _CREDIT.sub("", text[start.end() :])
    end = _END_MARKER.search(text)
    return text[: end.start()] if end else text


def _normalize_character(character: str) -> str:
    """Return `character` if it is a letter, a space if it separates words, and else nothing."""
    category = unicodedata.category(character)
    is_variation_selector = "\ufe00" <= character <= "\ufe0f"
    if category[0] in "LM" and not is_variation_selector:
        return character
    return " " if category == "Pd" or character.isspace() or character in "/…" else ""
