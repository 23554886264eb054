"""A program as a tree of templates, so that whatever it shrinks to could have been written."""

import re
from functools import cache
from typing import NamedTuple

HOLE = re.compile(r"\$([a-z_]+\d?)")  # holes with the same name and digit have the same text


@cache
def holes(template):
    """The kinds of a template's parts, and the template with the parts' numbers for holes."""
    kinds, numbers = [], {}

    def numbered(hole):
        key = hole[1] if hole[1][-1].isdigit() else hole.start()
        if key not in numbers:
            numbers[key] = len(kinds)
            kinds.append(hole[1].rstrip("0123456789"))
        return f"${numbers[key]}$"

    return kinds, HOLE.sub(numbered, template).split("$")


def words(text):
    """The names that it mentions, but not as attributes."""
    return set(re.findall(r"(?<![\w.$])[A-Za-z_]\w*", text))


class Node(NamedTuple):
    kind: str
    template: str | None  # None for a block, whose parts are lines
    parts: tuple = ()

    def __str__(self):
        if self.template is None:
            return "\n".join(map(str, self.parts)) or "pass"
        text = ""
        for place, piece in enumerate(holes(self.template)[1]):
            if place % 2:
                line = text.rpartition("\n")[2]
                piece = str(self.parts[int(piece)]).replace(
                    "\n", "\n" + " " * (len(line) - len(line.lstrip()))
                )
            text += piece
        return text

    def with_parts(self, start, *parts):
        """In the place of one."""
        return self._replace(parts=(*self.parts[:start], *parts, *self.parts[start + 1 :]))

    def descendants(self):
        for part in self.parts:
            yield part
            yield from part.descendants()


def block(parts, kind="block"):
    return Node(kind, None, tuple(parts))


class Program(NamedTuple):
    names: tuple  # of the definitions. `lib` is the second module.
    definitions: Node
    calls: Node  # each with the changes before it

    def needed(self, names):
        """The definitions that these names lead to, by name."""
        names, found = set(names), {}
        for name, node in zip(reversed(self.names), reversed(self.definitions.parts), strict=True):
            if name in names:
                found[name] = text = str(node)
                names |= words(text) if name != "lib" else set()
        return dict(reversed(found.items()))

    def texts(self):
        """The arguments of `check`."""
        calls = [str(call).removeprefix("pass\n") for call in self.calls.parts]
        definitions = self.needed(words(" ".join(calls)))
        lib = definitions.pop("lib", "")
        return "\n".join(definitions.values()), calls, lib

    def __str__(self):
        main, calls, lib = self.texts()
        return "\n".join([
            "from tests.fuzz.programs.running import check\n",
            f'MAIN = """\\\n{main}\n"""',
            *[f'LIB = """\\\n{lib}\n"""'] * bool(lib),
            "CALLS = [", *(f"    {call!r}," for call in calls), "]",
            f"check(MAIN, CALLS{', LIB' * bool(lib)})",
        ])  # fmt: skip
