"""`RecentPackets`: the last seconds of each of a model's pairs, picked out of a source's blocks."""

import math

from stillroom.capture import Capture, Stream, concatenate
from stillroom.methods.contract import StreamCheck
from stillroom.recognise.inputs.radio_setup import Pair, RadioSetup

_HANDOVER_S = 10.0
_MAX_WAIT_FOR_PAIR_S = 600.0
_PATIENCE_S = 30.0
_PATIENCE_BLOCKS = 50


class _Buffer:
    def __init__(self) -> None:
        self.stream: Stream | None = None
        self.latest_s = -math.inf
        self.blocks: list[Capture] = []
        self.check = StreamCheck()

    def packets(self) -> Capture:
        self.blocks = [concatenate(self.blocks)]
        return self.blocks[0]


class RecentPackets:
    def __init__(self, setup: RadioSetup) -> None:
        self._setup = setup
        self._buffers = [_Buffer() for _ in setup.pairs]
        self._offered: dict[Stream, Capture] = {}
        self._blocks_offered = 0
        self._first_offer_s = math.inf

    @property
    def complete_s(self) -> float:
        """Every pair has been heard up to this time."""
        return min(buffer.latest_s for buffer in self._buffers)

    def add(self, block: Capture) -> None:
        """Keep the block if it is of one of the pairs. Raises when none seems ever to come."""
        if not StreamCheck().admit(block):
            return
        for pair, buffer in zip(self._setup.pairs, self._buffers, strict=True):
            if not self._belongs(block, pair, buffer):
                continue
            if block.stream != buffer.stream:
                buffer.stream, buffer.blocks, buffer.check = block.stream, [], StreamCheck()
            buffer.check.admit(block)
            # While another pair is silent, nothing else trims the buffer.
            oldest_s = buffer.latest_s - _MAX_WAIT_FOR_PAIR_S
            if buffer.blocks and (buffer.blocks[0].time_s < oldest_s).all():
                del buffer.blocks[0]
            buffer.blocks.append(block)
            buffer.latest_s = float(block.time_s[-1])
        if self.complete_s == -math.inf:
            if len(self._offered) < _PATIENCE_BLOCKS:
                self._offered.setdefault(block.stream, block[:1])
            self._blocks_offered += 1
            self._first_offer_s = min(self._first_offer_s, block.time_s[0])
            waited_s = block.time_s[-1] - self._first_offer_s
            if self._blocks_offered >= _PATIENCE_BLOCKS and waited_s >= _PATIENCE_S:
                self.check_heard()

    def check_heard(self) -> None:
        """Say why, if some pair has never been heard."""
        if self.complete_s == -math.inf:
            self._setup.select(list(self._offered.values()))

    def between(self, start_s: float, end_s: float) -> list[Capture]:
        return [buffer.packets().between(start_s, end_s) for buffer in self._buffers]

    def resumes_s(self, after_s: float) -> float:
        """The first time from `after_s` on by which every pair has sent another packet."""
        spans = self.between(after_s, math.inf)
        return max(float(span.time_s[0]) if len(span) else after_s for span in spans)

    def forget_before(self, time_s: float) -> None:
        for buffer in self._buffers:
            buffer.blocks = [buffer.packets().between(time_s, math.inf)]

    def _belongs(self, block: Capture, pair: Pair, buffer: _Buffer) -> bool:
        if block.stream == buffer.stream:
            return True
        # As for a clip, a single pair may be another sender's while its own is silent.
        is_free = len(self._buffers) == 1 and block.time_s[0] > buffer.latest_s + _HANDOVER_S
        return (pair.sent(block) or is_free) and pair.fits(block)
