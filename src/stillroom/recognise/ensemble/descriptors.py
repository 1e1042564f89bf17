"""What the default method measures in a window of a position, and of an action in version 1.

`motion`, `clear`, `path` and `kernels` say how fast and in what order things moved, and `gain` how
the receiver followed. None names a tone, so they survive another person or day. `change` says which
tones moved and `course` in what sequence, whatever their level at rest. `posture` is that level.

Models hold weights for exactly these numbers. A change here needs a new `FEATURE_VERSION`, and
the old definitions must stay for the models that name them.
"""

import numpy as np

from stillroom.recognise.ensemble.channels import Channels, Description, Path, lengths, tone_modes
from stillroom.recognise.ensemble.envelopes import (
    QUANTILES,
    ActionTiming,
    Descriptors,
    Envelope,
    below_peak,
    quantile_rows,
    rows_at,
    smoothed,
)
from stillroom.recognise.inputs.frames import TINY, Frames, flat, merge_tones, pool
from stillroom.recognise.inputs.shared_work import shared
from stillroom.signal.scalogram import scalogram, total_power
from stillroom.signal.stored import Floats


@shared
def describe(window: Frames, window_packets: int) -> Description:
    channels = Channels.of(window, window_packets)
    window, step, bands = channels.window, channels.step, channels.bands
    log_gain, merged, links = channels.log_gain, channels.tones, window.amplitude.shape[1]
    log_channel = np.log(channels.shape + 0.1)

    strongest = channels.strongest()
    motion, clear = channels.envelope(strongest), channels.envelope(channels.clearest())
    clear_with_gain = channels.envelope(channels.clearest_with_gain(2 * channels.sources))
    action, level = motion.action, motion.level
    gain_level = np.log(smoothed(pool(total_power(log_gain, bands), step), 1) + 1e-9)

    modes = tone_modes(log_channel, links)
    course = pool(modes, step)
    path = Path.of(channels, action)
    posture = np.log(path.ends + 0.1)
    log_gains = pool(log_gain, step).mean(axis=1)
    gains = np.array([np.median(log_gains[part]) for part in (action.before, action.after)])

    vectors = {
        **_envelope_descriptors(motion, "motion."),
        **_envelope_descriptors(clear, "clear.tones_"),
        **_envelope_descriptors(clear_with_gain, "clear.all_"),
        **_path_descriptors(path, motion.power, action),
        "gain.quantiles": quantile_rows(gain_level, QUANTILES),
        "gain.share": np.stack(
            [action.weights @ (gain_level - level), np.median(gain_level - level, axis=0)]
        ),
        **_change_descriptors(log_channel, modes, bands),
        "change.lasting": posture[1] - posture[0],
        "change.gain": np.append(action.weights @ log_gains - gains, gains[1] - gains[0]),
        "posture.ends": posture,
    }
    series = {
        "kernels.relative": below_peak(level),
        "kernels.relative_path": np.hstack([below_peak(level), path.to_ends]),
        "kernels.level_path": np.hstack([level, path.to_ends]),
        "kernels.sharp": channels.sharp_level(strongest),
        "kernels.clear": below_peak(clear.level),
        "kernels.clear_with_gain": below_peak(clear_with_gain.level),
        "gain.kernels": below_peak(gain_level),
        "course.tones": path.points - path.points.mean(axis=0),
        "course.modes": course,
        "course.compressed": np.sign(course) * np.sqrt(np.abs(course)),
        "course.from_start": course - np.median(course[: max(3, len(course) // 6)], axis=0),
        "posture.kernels": np.log(path.points + 0.1),
    }
    if window.ratio is not None:
        ratio = flat(merge_tones(pool(window.ratio, step), merged))
        vectors |= _phase_descriptors(ratio, action)
        series["posture.phase_kernels"] = np.hstack([ratio.real, ratio.imag])
    return Description(
        vectors={
            name: descriptor.astype(np.float32).ravel() for name, descriptor in vectors.items()
        },
        series={name: descriptor.astype(np.float32) for name, descriptor in series.items()},
    )


def _envelope_descriptors(envelope: Envelope, prefix: str) -> Descriptors:
    action, quantiles, aligned = envelope.action, envelope.quantiles(), envelope.aligned()
    staged = rows_at(envelope.level, action.stages)
    durations = np.append(np.diff(action.stages), action.stages[:5:-1] - action.stages[:6])
    descriptors = {
        "quantiles": quantiles,
        "relative_quantiles": quantiles - quantiles[-2].mean(),
        "colour": envelope.colour(),
        "aligned": aligned - aligned.mean(),
        "aligned_bands": aligned - aligned.max(axis=0),
        "aligned_excess": rows_at(envelope.excess, action.around),
        "staged": staged - staged.mean(),
        "lengths": np.log(durations + 0.5),
        "rhythm": envelope.rhythm(),
    }
    return {f"{prefix}{name}": descriptor for name, descriptor in descriptors.items()}


def _path_descriptors(path: Path, power: Floats, action: ActionTiming) -> Descriptors:
    stages = action.stages
    visited = rows_at(path.points, np.r_[stages[0] - 10, stages, stages[-1] + 10])
    first, second = np.triu_indices(len(visited), 1)
    distances = lengths(visited[first] - visited[second])
    before, after = power[action.before], power[action.after]
    return {
        "path.recurrence": distances / (distances.mean() + TINY),
        "path.to_ends": path.remoteness(action),
        "path.unrest": np.log(
            [before.mean(axis=0), after.mean(axis=0), np.median(before, 0) / np.median(after, 0)]
        ),
    }


def _change_descriptors(channel: Floats, modes: Floats, bands: Floats) -> Descriptors:
    variances, axes = np.linalg.eigh(modes.T @ modes / len(modes))
    log_covariance = axes * np.log(np.maximum(variances, 0) + 1e-5) @ axes.T
    smooth = smoothed(modes, 1)
    lagged = smooth[1:].T @ smooth[:-1]
    upper = np.triu_indices(len(axes))
    return {
        "change.spread": np.log(
            np.stack([channel.std(axis=0), np.diff(channel, axis=0).std(axis=0)]) + 1e-6
        ),
        "change.spectra": np.log(scalogram(channel, bands[1::2], width=0.5).mean(axis=0) + 1e-9),
        "change.covariance": log_covariance[upper],
        # Ripples slide across the tones one way as a path lengthens, and back as it shortens.
        "change.direction": (lagged - lagged.T)[upper]
        / ((np.diff(smooth, axis=0) ** 2).sum() + TINY),
    }


def _phase_descriptors(ratio: Floats, action: ActionTiming) -> Descriptors:
    before, after = ratio[action.before].mean(axis=0), ratio[action.after].mean(axis=0)
    during = action.weights @ ratio
    turn = after * before.conj()
    return {
        "posture.phase": np.stack([before.real, before.imag, after.real, after.imag]),
        "change.phase_lasting": np.stack([turn.real, turn.imag]),
        "change.phase_during": np.stack(
            [(during * before.conj()).imag, (during * after.conj()).imag, np.abs(during)]
        ),
    }
