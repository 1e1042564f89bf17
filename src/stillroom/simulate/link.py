"""One sender as the receiver hears it: the channel, then the receiver, then `Capture` blocks."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from stillroom.capture import Capture, Stream
from stillroom.formats.decoding.parser import SIMULATED_MAC_PREFIX
from stillroom.formats.radios.tones import frequency_mhz
from stillroom.signal.tones import WIDE_SPACING_HZ, phasor
from stillroom.simulate.body import Body
from stillroom.simulate.channel import Channel
from stillroom.simulate.fixtures import Fixture
from stillroom.simulate.link_disturbances import ROUTER_ANTENNAS, LinkDisturbances
from stillroom.simulate.radios import Radio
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
        fixtures: Sequence[Fixture],
        disturbances: LinkDisturbances,
    ) -> None:
        self._fixtures, self._disturbances = fixtures, disturbances
        self._radio = radio
        self._address = f"{SIMULATED_MAC_PREFIX}:00:{sender + 1:02x}"
        self._receiver = Receiver(radio, rate_hz, faults, (*seed, sender), disturbances.pacing)
        self._subcarriers = np.array(radio.subcarriers)
        offsets_hz = WIDE_SPACING_HZ * self._subcarriers.astype(np.float64)
        self._cyclic_delay = phasor(-2 * np.pi * offsets_hz * CYCLIC_DELAY_S)
        sending_antennas = 2 if "streams" in faults else radio.transmit_streams
        if disturbances.antenna_patterns:
            sending_antennas = ROUTER_ANTENNAS
        mix = disturbances.sender_mix
        places = [room.senders[sender], *(mix.other_places if mix else ())]
        self._channels = {
            channel: [
                Channel(
                    room,
                    place,
                    antennas=(radio.receive_antennas, sending_antennas),
                    carrier_hz=1e6 * frequency_mhz(channel),
                    offsets_hz=offsets_hz,
                    drift="drift" in faults,
                    seed=room_seed,
                )
                for place in places
            ]
            for channel in (CHANNEL, OTHER_CHANNEL)[: 1 + ("channel" in faults)]
        }

    def skip(self, until_s: float) -> None:
        self._receiver.packets(until_s)

    def blocks(self, until_s: float, bodies: Sequence[Body]) -> Iterator[Capture]:
        """The packets sent before `until_s`, in a new block wherever the way of sending changes."""
        packets = self._receiver.packets(until_s)
        if self._disturbances.dropouts:
            packets = packets.without(self._disturbances.dropouts.lost(packets.time_s))
        way = 2 * packets.other_channel + packets.other_streams
        for first, last in pairwise(np.flatnonzero(np.diff(way, prepend=-1, append=-1))):
            time_s = packets.time_s[first:last]
            number = OTHER_CHANNEL if packets.other_channel[first] else CHANNEL
            usual_rms = self._channels[number][0].empty_rms
            csi = self._response(self._channels[number], time_s, bodies)
            for patterns in self._disturbances.antenna_patterns:
                csi = patterns.weights(time_s)[:, None] @ csi
            if packets.other_streams[first]:
                # The sender falls back to one stream, spread over both of its antennas.
                csi = csi[:, :, :1] + csi[:, :, 1:2] * self._cyclic_delay
                csi /= 2**0.5
            else:
                csi = np.ascontiguousarray(csi[:, :, : self._radio.transmit_streams])
            for source in self._disturbances.noise_sources:
                source.add_noise(csi, time_s, usual_rms)
            csi, rssi_dbm = self._receiver.measure(csi, time_s, usual_rms)
            if self._disturbances.frame_loop:
                self._disturbances.frame_loop.overwrite(csi, rssi_dbm, time_s)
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

    def _response(
        self, channels: Sequence[Channel], time_s: NDArray[np.float64], bodies: Sequence[Body]
    ) -> NDArray[np.complex64]:
        """Each packet through the channel of the access point that really sent it."""
        if not self._disturbances.sender_mix:
            return channels[0].response(time_s, bodies, self._fixtures)
        senders = self._disturbances.sender_mix.senders(len(time_s))
        shares = [
            channels[sender].response(time_s[senders == sender], bodies, self._fixtures)
            for sender in np.unique(senders)
        ]
        csi = np.empty((len(time_s), *shares[0].shape[1:]), np.complex64)
        csi[np.argsort(senders, kind="stable")] = np.concatenate(shares)
        return csi
