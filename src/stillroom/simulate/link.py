"""One sender as the receiver hears it: the channel, then the receiver, then `Capture` blocks."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from stillroom.capture import Capture, Stream
from stillroom.formats.parser import SIMULATED_MAC_PREFIX
from stillroom.simulate.channel import Channel, phasor
from stillroom.simulate.person import Person
from stillroom.simulate.radios import TONE_SPACING_HZ, Radio
from stillroom.simulate.receiver import Receiver
from stillroom.simulate.room import Room

CHANNEL, OTHER_CHANNEL = 6, 11
CYCLIC_DELAY_S = 200e-9
"""802.11n delays a second antenna by this much when both send the same stream."""


class Link:
    def __init__(
        self,
        room: Room,
        sender: int,
        radio: Radio,
        *,
        rate_hz: float,
        faults: frozenset[str],
        room_seed: int,
        seed: tuple[int, ...],
    ) -> None:
        self._radio = radio
        self._address = f"{SIMULATED_MAC_PREFIX}:00:{sender + 1:02x}"
        self._receiver = Receiver(radio, rate_hz, faults, (*seed, sender))
        self._subcarriers = np.array(radio.subcarriers)
        offsets_hz = TONE_SPACING_HZ * self._subcarriers.astype(np.float64)
        self._cyclic_delay = phasor(-2 * np.pi * offsets_hz * CYCLIC_DELAY_S)
        sending_antennas = 2 if "streams" in faults else radio.transmit_streams
        self._channels = {
            channel: Channel(
                room,
                room.senders[sender],
                antennas=(radio.receive_antennas, sending_antennas),
                carrier_hz=2407e6 + 5e6 * channel,
                offsets_hz=offsets_hz,
                drift="drift" in faults,
                seed=room_seed,
            )
            for channel in (CHANNEL, OTHER_CHANNEL)[: 1 + ("channel" in faults)]
        }

    def skip(self, until_s: float) -> None:
        self._receiver.packets(until_s)

    def blocks(self, until_s: float, people: Sequence[Person]) -> Iterator[Capture]:
        """The packets sent before `until_s`, in a new block wherever the way of sending changes."""
        packets = self._receiver.packets(until_s)
        way = 2 * packets.other_channel + packets.other_streams
        for first, last in pairwise(np.flatnonzero(np.diff(way, prepend=-1, append=-1))):
            time_s = packets.time_s[first:last]
            number = OTHER_CHANNEL if packets.other_channel[first] else CHANNEL
            channel = self._channels[number]
            csi = channel.response(time_s, people)
            if packets.other_streams[first]:
                # The sender falls back to one stream, spread over both of its antennas.
                csi = csi[:, :, :1] + csi[:, :, 1:] * self._cyclic_delay
                csi /= 2**0.5
            else:
                csi = np.ascontiguousarray(csi[:, :, : self._radio.transmit_streams])
            csi, rssi_dbm = self._receiver.measure(csi, time_s, channel.empty_rms)
            yield Capture(
                csi=csi.reshape(len(time_s), -1, len(self._subcarriers)),
                time_s=time_s,
                subcarriers=self._subcarriers,
                rssi_dbm=rssi_dbm,
                stream=Stream(
                    format=self._radio.format,
                    sender=self._address,
                    kind=f"{csi.shape[1]}x{csi.shape[2]} 20MHz",
                    channel=number,
                    bandwidth_mhz=20,
                    receive_antennas=csi.shape[1],
                    simulated=True,
                ),
            )
