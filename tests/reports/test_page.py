from html.parser import HTMLParser

import matplotlib
import pytest
from matplotlib.figure import Figure

from ga_plugins.reports.blocks import Code, CollapsedTable, LeadParagraph, Matrix
from ga_plugins.reports.page import Heading, Table, html_page

SPECIAL_TEXTS = [
    "<script>alert(1)</script>",
    "$x_$",
    "$5 and $6",
    "{{ 7 * 7 }}",
    "浮生六記",
    "हिन्दी",
]


class TextCollector(HTMLParser):
    """Parse `html` and collect the text of its elements by tag."""

    def __init__(self, html):
        super().__init__()
        self.texts_by_tag = {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.current_texts = self.texts_by_tag.setdefault(tag, [])

    def handle_data(self, data):
        if data.strip():
            self.current_texts.append(data)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", SPECIAL_TEXTS)
def test_text_is_shown_literally_in_every_block(text):
    figure = Figure()
    axes = figure.subplots()
    axes.set(title=text, yscale="log")
    axes.set_xticks([0], [text])
    initial_rc_params = dict(matplotlib.rcParams.copy())

    page = html_page(text, [text, Heading(text), Table([text], [[text]]), figure])
    texts_by_tag = TextCollector(page).texts_by_tag

    for tag in ["title", "h1", "p", "h2", "th", "td"]:
        assert texts_by_tag[tag] == [text]
    assert texts_by_tag["text"].count(text) == 2
    assert "script" not in texts_by_tag
    assert not any("mathdefault" in label for label in texts_by_tag["text"])
    assert dict(matplotlib.rcParams.copy()) == initial_rc_params


def test_each_internal_block_type_gets_its_own_element():
    matrix = Matrix(["a", "b"], [[0.5, 0.9], [0.1, 0.5]], [[False, True], [False, False]])
    collapsed_table = CollapsedTable("title", Table(["name"], [["cell"]], strong=[0]))

    page = html_page("", [LeadParagraph("verdict"), Code("x = 1"), collapsed_table, matrix])

    assert '<p class="lead">verdict</p>' in page
    assert "<pre>x = 1</pre>" in page
    assert "<details><summary>title</summary>" in page
    assert '<tr class="strong">' in page
    assert '<td style="background: rgba(86,180,233,0.80)" class="significant">90</td>' in page
    assert '<td style="background: rgba(230,159,0,0.80)">10</td>' in page


def test_numbers_in_tables_are_rounded_for_display():
    row = [1234567, 0.123456789, 12345.678, 1e-9, None, float("inf"), "a\x1b[0m"]
    cells = TextCollector(html_page("", [Table(list("abcdefg"), [row])])).texts_by_tag["td"]
    assert cells == ["1,234,567", "0.12346", "12,346", "1e-09", "–", "inf", r"a\x1b[0m"]


def test_an_unknown_block_is_rejected():
    with pytest.raises(TypeError, match="got dict"):
        html_page("", [{}])
