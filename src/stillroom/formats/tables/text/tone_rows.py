"""Tables with a row for each tone of each packet."""

from collections.abc import Iterable, Iterator

from stillroom.formats.tables.arrays import MAX_PACKET_VALUES
from stillroom.formats.tables.names import part_named, words_of
from stillroom.formats.tables.text.cells import real_number
from stillroom.formats.tables.text.fields import ANTENNA_NAME, SENDER_NAME
from stillroom.formats.tables.text.rows import Row, RowSplitter, is_message
from stillroom.formats.tables.text.runs import TONE_NAME

_HIGHEST_TONE = 4096
_VALUE_NAMES = ("i", "r", "csi", "value", "csi value", "csi i")


class ToneRows(RowSplitter):
    """Gathers the rows of a packet into one, in which the tones and their values are lists."""

    def __init__(self, splitter: RowSplitter) -> None:
        self._splitter = splitter
        self.description = f"{splitter.description}, a row for each tone"
        titles = [" ".join(words_of(name)) for name in splitter.names]
        places = list(enumerate(titles))
        self._tone = next((i for i, title in places if TONE_NAME.fullmatch(title)), -1)
        self._links = [i for i, title in places if ANTENNA_NAME.fullmatch(title)]
        self._senders = [i for i, title in places if SENDER_NAME.fullmatch(title)]
        self._values = [i for i, t in places if t in _VALUE_NAMES or _is_part(t.split())]
        self.names = splitter.names if self._tone >= 0 and self._values else []

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        packet: dict[tuple[str, ...], Row] = {}
        key_places = [*self._links, self._tone]
        first_key: tuple[str, ...] = ()
        sender: Row = []
        for row in self._splitter.rows(lines):
            if len(row) < len(self.names) or not abs(real_number(row[self._tone])) <= _HIGHEST_TONE:
                if not is_message(",".join(row)):
                    yield []
                continue
            key = tuple(row[place].strip() for place in key_places)
            first_key = first_key or key
            own = [row[place] for place in self._senders]
            is_next = key == first_key or key in packet or own != sender
            if packet and (is_next or len(packet) > MAX_PACKET_VALUES):
                yield self._gathered(packet)
                packet = {}
            packet[key], sender = row, own
        if packet:
            yield self._gathered(packet)

    def _gathered(self, packet: dict[tuple[str, ...], Row]) -> Row:
        links: dict[tuple[str, ...], list[Row]] = {}
        for key, row in packet.items():
            links.setdefault(key[:-1], []).append(row)
        cells = next(iter(packet.values()))[: len(self.names)]
        for place in (self._tone, *self._values):
            lists = (" ".join(row[place] for row in links[link]) for link in sorted(links))
            cells[place] = "[[" + "] [".join(lists).replace(",", ".") + "]]"
        for place in self._links:
            cells[place] = ""
        return cells


def _is_part(words: list[str]) -> bool:
    return part_named(words) is not None and {"rssi", "noise", "rss", "snr"}.isdisjoint(words)
