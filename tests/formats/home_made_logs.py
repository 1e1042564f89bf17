"""Simulated captures, written out in the ways in which people log them."""

import base64
import json
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache
from typing import Any

import numpy as np

from stillroom.simulate import simulate
from tests.formats.samples import MAC

PACKETS = 60
UNIX_S = 1_750_000_000


@cache
def truth(radio):
    capture = simulate("walk", radio=radio, seconds=3, seed=1).capture[:PACKETS]
    if radio == "esp32":  # tone 1 shares its slot with the junk first word
        kept = capture.subcarriers != 1
        capture = replace(
            capture, csi=capture.csi[:, :, kept], subcarriers=capture.subcarriers[kept]
        )
    time_s = np.round(capture.time_s - capture.time_s[0], 3)
    return replace(capture, time_s=time_s, rssi_dbm=np.rint(capture.rssi_dbm))


def joined(values, separator=","):
    return separator.join(map(str, np.ravel(values).tolist()))


def names(template, count, separator=","):
    return separator.join(template.replace("#", str(number)) for number in range(count))


def in_turn(first, second):
    return np.stack([first, second], -1).ravel()


class Packet:
    """What a logger has at hand."""

    def __init__(self, capture, number):
        self.n, self.s = number, float(capture.time_s[number])
        self.ms, self.us = 81_000 + round(self.s * 1e3), 430_000_000 + round(self.s * 1e6)
        self.unix = f"{UNIX_S + self.s:.3f}"
        self.late = f"{UNIX_S + self.s // 0.04 * 0.04:.3f}"  # a computer reads lines in bursts
        self.moment = datetime(2025, 6, 1, 23, 59, 59, 700_000) + timedelta(seconds=self.s)
        self.iso = self.moment.isoformat(timespec="milliseconds")
        self.clock = self.iso[11:]
        self.rssi = int(capture.rssi_dbm[number])
        self.tones = capture.csi[number].astype(complex)
        self.slots = np.zeros(64, complex)
        if len(self.tones) == 1 and capture.subcarriers.max() < 32:
            self.slots[capture.subcarriers] = self.tones[0]
            self.slots[:2] = 110 - 80j, 4
        self.re, self.im = self.slots.real.astype(int), self.slots.imag.astype(int)
        self.amp, self.phase = np.abs(self.slots).round(4), np.angle(self.slots).round(5)
        self.buffer = in_turn(self.im, self.re)
        self.commas, self.spaces = joined(self.buffer), joined(self.buffer, " ")
        self.longer = np.tile(self.buffer, 1 + number % 4 // 2 + number % 4 // 3)
        self.bytes = self.buffer.astype(np.int8).tobytes()
        with np.errstate(divide="ignore"):
            self.db = 20 * np.log10(np.abs(self.slots))


@dataclass
class Log:
    header: str
    line: Any
    has: str = "time rssi phase"
    """Of the truth; `tones` is for those that keep the tone numbers of a radio without nulls."""
    radio: str = "esp32"
    sender: str = ""
    options: dict = field(default_factory=dict)

    def lines(self):
        capture = truth(self.radio)
        return [self.line(Packet(capture, number)) + "\n" for number in range(PACKETS)]

    def text(self, lines=None):
        return (self.header and self.header + "\n") + "".join(lines or self.lines())


def intel(header, line, has="time phase", **options):
    return Log(header, line, has, "intel", options=options)


def with_junk(p):
    slots = p.slots.copy()
    slots[[0, 1, *range(27, 38)]] = 9000 + 2000j * (p.n % 3)
    return slots * 8


def by_tone(p):
    return "\n".join(
        f"{p.unix},{p.n},{k},{p.im[k]},{p.re[k]},{p.amp[k]},{p.rssi}" for k in range(64)
    )


def by_link_and_tone(p):
    cells = ((link, k, p.tones[link, k]) for k in range(30) for link in range(6))
    return "\n".join(f"{p.s},{link},{k},{z.real},{z.imag}" for link, k, z in cells)


LOGS = {
    "spaces in the last cell": Log(
        "pc_time,idx,rssi,rate,mcs,noise_floor,channel,local_us,n,csi",
        lambda p: f"{p.late},{p.n},{p.rssi},11,7,-95,1,{p.us},128,{p.spaces}",
    ),
    "quoted list": Log(
        ",timestamp,mac,RSSI,data,label",
        lambda p: f'{p.n},{p.iso},{MAC},{p.rssi},"{p.buffer.tolist()}",sit down',
        sender=MAC,
    ),
    "unquoted list": Log("millis,rssi,csi", lambda p: f"{p.ms},{p.rssi},[{p.commas}]"),
    "semicolons in a cell": Log(
        "ts,rssi,csi", lambda p: f"{p.ms},{p.rssi},{joined(p.buffer, ';')}"
    ),
    "commas in a cell": Log(
        "Zeit (s);RSSI;CSI", lambda p: f"{p.s};{p.rssi};".replace(".", ",") + p.commas
    ),
    "tabs": Log("time\trssi\tbuf", lambda p: f"{p.clock}\t{p.rssi}\t{p.spaces}"),
    "wrapped by numpy": Log("timestamp,rssi,csi", lambda p: f'{p.us},{p.rssi},"{p.buffer}"'),
    "numpy scalars": Log("t,rssi,csi", lambda p: f'{p.s},{p.rssi},"{list(p.buffer)}"'),
    "one name for many cells": Log(
        "timestamp,rssi,len,csi_data,label",
        lambda p: f"{p.unix},{p.rssi},{len(p.longer)},{joined(p.longer)},3",
    ),
    "padded to the longest": Log(
        f"time_ms,rssi,{names('v#', 384)}",
        lambda p: f"{p.ms},{p.rssi},{joined(p.longer)}{',' * (384 - len(p.longer))}",
    ),
    "mixed lengths": Log(
        "date,time,rssi,len,csi",
        lambda p: f"{p.iso[:10]},{p.clock},{p.rssi},{len(p.longer)},[{joined(p.longer, ' ')} ]",
    ),
    "numbered columns": Log(
        f"timestamp,rssi,{names('csi_#', 128)},label", lambda p: f"{p.ms},{p.rssi},{p.commas},1"
    ),
    "a data frame's numbers": Log(
        names("#", 131), lambda p: f"{p.unix},{p.rssi},6,{p.commas}", "phase time"
    ),
    "no header": Log("", lambda p: f"{UNIX_S * 1000 + p.ms},{p.commas}", "time phase"),
    "no header, many fields": Log("", lambda p: f"{p.n},{p.us},{p.rssi},6,-95,128,{p.commas},2"),
    "buffer alone": Log("", lambda p: p.spaces, "phase"),
    "list alone": Log("", lambda p: f"[{p.commas}]", "phase"),
    "own CSI_DATA": Log(
        "", lambda p: f"CSI_DATA,{p.n},{MAC},{p.rssi},{p.us},128,[{p.commas}]", sender=MAC
    ),
    "own CSI_DATA, no brackets": Log(
        "", lambda p: f"CSI_DATA,{p.us},{p.rssi},{len(p.longer)},{joined(p.longer)},"
    ),
    "serial monitor": Log("", lambda p: f"{p.clock} -> CSI:{p.rssi},{p.commas}"),
    "log macro": Log(
        "", lambda p: f"\x1b[0;32mI ({p.ms}) csi: rssi={p.rssi} len=128 data: {p.spaces}\x1b[0m"
    ),
    "named fields": Log(
        "",
        lambda p: f"CSI_DATA,mac-{MAC},rssi-{p.rssi},rate-11,timestamp-{p.us},len-128,[{p.spaces}]",
        sender=MAC,
    ),
    "a line in a cell": Log(
        "received,line", lambda p: f'{p.iso},"CSI,{MAC},{p.rssi},128,{p.commas}"', sender=MAC
    ),
    "unsigned bytes": Log(
        "ms,rssi,csi", lambda p: f"{p.ms},{p.rssi},{joined(p.buffer % 256, ' ')}"
    ),
    "hex": Log("time_us,rssi,payload", lambda p: f"{p.us},{p.rssi},{p.bytes.hex()}"),
    "bytes that were not decoded": Log(
        "", lambda p: repr(f"{p.us},{p.rssi},{p.commas}\r\n".encode())
    ),
    "a list with the buffer in it": Log(
        "", lambda p: json.dumps([float(p.unix), p.rssi, p.buffer.tolist()])
    ),
    "JSON in a cell": Log(
        "time,topic,payload",
        lambda p: f'{p.unix},csi,"{{""rssi"": {p.rssi}, ""csi"": [{p.commas}]}}"',
    ),
    "raw values, amplitudes and phases on a line each": Log(
        "",
        lambda p: f"raw: [{p.commas}]\namplitudes: {p.amp.tolist()}\nphases: {p.phase.tolist()}",
        "phase",
    ),
    "amplitudes and phases on a line each": Log(
        "", lambda p: f"AMP,{p.unix},{joined(p.amp)}\nPHASE,{p.unix},{joined(p.phase)}", "time"
    ),
    "a line with its ending in a cell": Log(
        "ms,csi,rssi", lambda p: f'{p.ms},"{p.spaces}\r\n",{p.rssi}'
    ),
    "nodes in a list, under one time": Log(
        "",
        lambda p: json.dumps(
            {"time": p.s, "nodes": [{"node_id": 4, "rssi": p.rssi, "amp": p.amp.tolist()}]}
        ),
        "time rssi",
        sender="4",
    ),
    "grouped digits that pass a million": Log(
        "time_us,rssi,csi", lambda p: f'"{p.us - 429_200_000:,}",{p.rssi},{p.spaces}'
    ),
    "I and Q": Log(
        f"timestamp,{names('I#,Q#', 64)}",
        lambda p: f"{p.iso},{joined(in_turn(p.re, p.im))}",
        "time phase",
    ),
    "imaginary, then real": Log(
        f"time,{names('csiImag#', 64)},{names('csiReal#', 64)}",
        lambda p: f"{p.s},{joined(p.im)},{joined(p.re)}",
        "time phase",
    ),
    "lists of amplitudes and phases": Log(
        "time,rssi,phases,amplitudes",
        lambda p: f'{p.unix},{p.rssi},"{p.phase.tolist()}","{p.amp.tolist()}"',
    ),
    "degrees": Log(
        f"t,{names('sc#_mag,sc#_angle', 64)}",
        lambda p: f"{p.s},{joined(in_turn(p.amp, np.degrees(p.phase)))}",
        "time phase",
    ),
    "amplitudes among features": Log(
        f"timestamp,amp_mean,skew,{names('amp_#', 64)},{names('amp_std_#', 64)},phase_std",
        lambda p: f"{p.iso},14.8,-1.5,{joined(p.amp)},{joined(p.amp / 9)},1.7",
        "time",
    ),
    "amplitudes without names": Log(
        "", lambda p: f"{p.unix},{p.rssi},{joined(p.amp)}", "time rssi"
    ),
    "powers": Log(f"t,{names('power_#', 64)}", lambda p: f"{p.s},{joined(p.amp**2)}", "time"),
    "buffers of a database": Log("t,csi_db", lambda p: f"{p.s},{p.spaces}", "time phase"),
    "decibels": Log(names("sub#", 64), lambda p: joined(p.db), ""),
    "complex with junk in the nulls": Log(
        f"time,{names('#', 64)}", lambda p: f"{p.unix},{joined(with_junk(p) / 8)}", "time phase"
    ),
    "complex as MATLAB writes it": Log(
        "",
        lambda p: ",".join(f"{z.real:g} + {z.imag:g}i".replace("+ -", "- ") for z in p.slots),
        "phase",
    ),
    "complex as numpy prints it": Log("t,csi", lambda p: f'{p.s},"{p.slots}"', "time phase"),
    "a row for each tone": Log("timestamp,packet,subcarrier,imag,real,amplitude,rssi", by_tone),
    "JSON": Log(
        "",
        lambda p: json.dumps(
            {"ts_us": p.us, "node_id": "n1", "rssi": p.rssi, "csi": p.longer.tolist()}
        ),
        sender="n1",
    ),
    "nested JSON": Log(
        "",
        lambda p: json.dumps(
            {
                "meta": {"receivedAt": p.iso, "rssi": p.rssi, "mac": MAC.upper()},
                "csi": [{"re": z.real, "im": z.imag} for z in p.slots.tolist()],
            }
        ),
        sender=MAC,
    ),
    "JSON after a prefix": Log(
        "",
        lambda p: (
            f"{p.clock} " + json.dumps({"rssi": p.rssi, "b64": base64.b64encode(p.bytes).decode()})
        ),
    ),
    "Python dicts": Log(
        "", lambda p: str({"time": p.s, "rssi": p.rssi, "amp": p.amp.tolist()}), "time rssi"
    ),
    "links in names": intel(
        "time," + ",".join(f"ant{a}_sc{k}_re,ant{a}_sc{k}_im" for k in range(30) for a in range(6)),
        lambda p: f"{p.s},{joined(in_turn(p.tones.T.real, p.tones.T.imag))}",
    ),
    "links one after another": intel(
        "", lambda p: f"{p.s},{joined(abs(p.tones))},{joined(np.angle(p.tones))}"
    ),
    "links tone by tone": intel(
        f"time,{names('a#', 180)}", lambda p: f"{p.s},{joined(abs(p.tones.T))}", "time"
    ),
    "links in brackets": intel(
        "",
        lambda p: json.dumps(
            {"t": p.s, "csi": np.stack([p.tones.T.real, p.tones.T.imag], -1).tolist()}
        ),
    ),
    "links in cells": intel(
        f"time,{names('csi_rx#', 6)}",
        lambda p: f"{p.s}," + ",".join(joined(z, " ") for z in p.tones),
    ),
    "a row for each link and tone": intel("time,antenna,tone,re,im", by_link_and_tone),
    "unnamed parts in turn": intel(
        "t,csi", lambda p: f"{p.s},{joined(in_turn(p.tones.real, p.tones.imag), ' ')}"
    ),
    "unnamed parts in halves": intel(
        "t,csi",
        lambda p: f"{p.s},{joined([p.tones.real, p.tones.imag], ' ')}",
        values="real-then-imag",
    ),
    "fewer names than values": Log(
        f"timestamp,rssi,{names('subcarrier_#', 64)}", lambda p: f"{p.unix},{p.rssi},{p.commas}"
    ),
    "seconds and their parts": Log(
        "tv_sec,tv_usec,rssi,csi",
        lambda p: (
            f"{UNIX_S + (p.us + 700_000) // 10**6},{(p.us + 700_000) % 10**6},{p.rssi},{p.spaces}"
        ),
    ),
    "indented JSON": Log(
        "", lambda p: json.dumps({"t": p.s, "rssi": p.rssi, "csi": p.buffer.tolist()}, indent=1)
    ),
    "a line in JSON": Log(
        "", lambda p: json.dumps({"t": p.unix, "raw": f"CSI,{p.n},{p.rssi},128,{p.commas}"})
    ),
    "a null that is not zero": Log(
        "", lambda p: f"{p.unix},6,{p.rssi},{joined(p.buffer + 3 * (np.arange(128) == 54))},0"
    ),
    "grouped digits": Log(
        "time_us;rssi;csi", lambda p: f"{p.us:_};{p.rssi};{p.spaces}".replace("_", ".")
    ),
    "another minus sign": Log(
        "t,rssi,csi", lambda p: f"{p.s},{p.rssi},{p.spaces}".replace("-", "\N{MINUS SIGN}")
    ),
    "named by options": Log(
        "a,b,c,d,e",
        lambda p: f"{p.n * 7},{p.ms},{p.rssi},{joined(p.amp * 2, ' ')},{p.spaces}",
        sender="",
        options={"csi_columns": "E", "time_column": "b", "time_unit": "ms", "rssi_column": "3"},
    ),
}
