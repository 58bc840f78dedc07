"""Finding the column or the class that a user means."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property

from oxcart.data.reading.advice import ColumnError, Remedy
from oxcart.schema.spelling import tidy
from oxcart.text import listed, quoted


class Names:
    """A file's column names. Letter case and what stands between words need not match."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = dict.fromkeys(names)

    @cached_property
    def _by_loose_form(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self._names:
            groups.setdefault(_loose(name), []).append(name)
        return groups

    def matches(self, wanted: str) -> list[str]:
        return [wanted] if wanted in self._names else self._by_loose_form.get(_loose(wanted), [])

    def find_all(self, wanted: Iterable[str]) -> list[str]:
        """Each item is a name, or else several with commas between them."""
        lists = ([item] if self.matches(item) else item.split(",") for item in wanted)
        return [self.find(name) for names in lists for name in names]

    def find(self, wanted: str) -> str:
        matches = self.matches(wanted)
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ColumnError(f"{quoted(wanted)} could be {listed(matches, ' or ')}.")
        absent = f"There is no column {quoted(wanted)}."
        if close := get_close_matches(_loose(wanted), self._by_loose_form, n=3):
            near = [name for form in close for name in self._by_loose_form[form]]
            raise ColumnError(f"{absent} Did you mean {listed(near, ' or ')}?")
        these = "The only column is" if len(self._names) == 1 else "The columns are"
        raise ColumnError(f"{absent} {these} {listed(list(self._names))}.", *self.if_unsplit())

    def if_unsplit(self) -> list[Remedy]:
        """The remedy for a header that came out as one name, but may be several."""
        marks = re.findall(r'[^\w"]', "".join(self._names)) if len(self._names) == 1 else []
        return [
            Remedy("separator", mark, "(or another character) if that is several columns")
            for mark, _ in Counter(filter(str.isascii, marks)).most_common(1)
        ]


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+", "", tidy(name).casefold())
