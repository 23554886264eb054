"""The table and the page of a profile."""

import linecache
import time
from html.parser import HTMLParser
from unicodedata import east_asian_width

import pytest

import lazyt as lt
from lazyt.reports import page, table
from lazyt.reports.lines import Line, Row
from lazyt.runtime.timing import SourceLine

pytestmark = pytest.mark.cpu_only

MARKUP = "</code></div><script>alert('&amp;')</script><img src=x>"


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def widths(self, kind):
        styles = [each["style"] for tag, each in self.elements if tag == "span" and each.get("class") == kind]
        return [float(style.removeprefix("width:").removesuffix("%")) for style in styles]


def line(number, times, file="model.py", last=0, source="y = x", rows=(), reasons=(), fused_with=()):
    return Line(file, number, last or number, source, times, rows, reasons, fused_with)


KERNEL = Row("kernel", "out0 = in0 < s0", "map float64[9]", "cpu", calls=10, seconds=0.05, bytes_moved=10**9)
LINES = [
    line(7, {"library": 0.12}, source="x = solve(a, b)", reasons=("`solve` is LAPACK's",)),
    line(3, {"kernel": 0.05, "compile": 0.01}, last=4, rows=(KERNEL,)),
    line(4, {}, fused_with=(SourceLine("model.py", 3),)),
]


def test_the_table():
    assert table.of(LINES, 0.2).splitlines() == [
        "200.0 ms of wall time; the lines add up to 180.0 ms",
        "50.0 ms fused kernels, 120.0 ms library calls, 10.0 ms compiling",
        "",
        "   ms    share  mostly    line          source",
        "-----  -------  --------  ------------  " + "-" * 40,
        "120.0      60%  library   model.py:7    x = solve(a, b)",
        "                `solve` is LAPACK's",
        " 60.0      30%  kernel    model.py:3-4  y = x",
        "                50.0 ms kernel, 10.0 ms compile",
        "                1 kernel, 10 runs: 1 GB at 20.0 GB/s",
    ]


@pytest.mark.parametrize("text", ["x" * 300, "温度 " * 100, "a\tb\x1b[2J\n\udcff" * 30])
def test_the_table_fits_a_terminal_and_holds_every_second(text):
    lines = [line(10**5 + number, {"plain": 1e4}, text, 10**6, text, reasons=(text,)) for number in range(50)]
    shown = table.of(lines, 5e5).split("\n")
    assert all(each.isprintable() for each in shown)
    assert max(len(row) + sum(east_asian_width(each) == "W" for each in row) for row in shown) == 80
    assert shown[-1].split() == ["200,000,000", "40%", "20", "more"]


def test_the_page_has_a_bar_and_the_notes_of_each_line():
    parsed = Parsed(page.of(LINES, 0.2))
    assert parsed.widths("library") == [66.67, 100, 100]  # of the whole, among the slowest, and in the source
    assert parsed.widths("kernel") == [27.78, 41.67, 41.67]
    notes = [
        "solve is LAPACK's",
        "lines 3 to 4 together",
        "fused with line 3",
        "1 GB at 20.0 GB/s",
        KERNEL.name,
    ]
    assert all(note in parsed.text for note in [*notes, "its source is not available"])
    links = {each["href"] for tag, each in parsed.elements if tag == "a"}
    assert len(links) == 2 and links <= {f"#{each.get('id')}" for _, each in parsed.elements}


def test_source_names_and_reasons_stay_text(tmp_path, monkeypatch):
    name, source = f"<cell {MARKUP}\udcff>", [f"time.sleep(0.05)  # {MARKUP} é\n", *["\n"] * 20, "last = 1\n"]
    monkeypatch.setitem(linecache.cache, name, (0, None, source, name))  # as a notebook keeps a cell
    with lt.profile() as p:
        exec(compile("".join(source), name, "exec"), {"time": time})
    p.export_html(tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text("utf-8")
    assert html == p.to_html() and source[0].strip() in Parsed(html).text and "last = 1" in Parsed(html).text
    named = line(
        1, {"plain": 1}, MARKUP, reasons=(f"`{MARKUP}` {MARKUP}",), fused_with=(SourceLine("<b>", 1),)
    )
    for parsed in map(Parsed, (html, page.of([named], 1))):
        assert not {"script", "img", "link", "b"} & {tag for tag, _ in parsed.elements}
    style = html.partition("</style>")[0]
    assert "url(" not in style and "@import" not in style


def test_a_profile_that_was_never_entered_has_a_page():
    assert "nothing ran" in Parsed(lt.profile().to_html()).text
