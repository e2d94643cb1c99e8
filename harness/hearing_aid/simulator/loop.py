"""The built-in aid's sample loop: feedback path, canceller, filterbank, compressor, modulation and receiver.

Pressures are in pascal. Filters are stored newest sample last, so that filtering is a plain dot product.
A spectrum is the real parts of its bins followed by the imaginary parts.
"""

from typing import NamedTuple

import numpy as np

from hearing_aid.compiling import vectorised

_ESTIMATE_EVERY_HOPS = 4
_ESTIMATE_ERROR_DB = 0.5


class Filterbank(NamedTuple):
    analysis: np.ndarray  # (window, 2 bins)
    synthesis: np.ndarray  # (2 bins, window)
    hop: int
    shifted_from_bin: int
    shift_per_hop_rad: float
    distortion: float
    distorted_bins: int
    distortion_follows: float
    saturation_pa: float


class Compressor(NamedTuple):
    gain: np.ndarray  # (bins,), for input under the knee
    bin_to_band: np.ndarray  # (bands, bins): a bin's share in each band
    knee_db: np.ndarray  # (bands,)
    slope: float
    attack: float
    release: float
    noise_reduction_db: float
    noise_rise_db: float
    fade_hops: float  # how long the gain takes to come up after power-on


class Adaptation(NamedTuple):
    step: float
    taps: int
    whitening: float
    error_weight: float


class Gating(NamedTuple):
    enabled: bool
    transform: np.ndarray  # (path taps, 2 bins)
    allowed: np.ndarray  # (bins,)
    phase: np.ndarray  # (periods until it repeats, bins), in periods
    periods_per_hop: float
    duty: float
    low_gain: float
    high_gain: float
    trigger: float
    wait_hops: int
    hold_hops: int
    spread_bins: int


class State(NamedTuple):
    receiver: np.ndarray  # what the paths still hear, this hop, and what waits in the delay line
    whitened: np.ndarray  # the same, pre-whitened
    estimate: np.ndarray  # the canceller's filter, as long as the path
    frame: np.ndarray
    overlap: np.ndarray
    level_db: np.ndarray
    noise_db: np.ndarray
    smeared: np.ndarray
    risky_hops: np.ndarray
    held_hops: np.ndarray
    error_power: np.ndarray  # (1,)


@vectorised
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total  # type: ignore[return-value]


@vectorised
def _add_product(out: np.ndarray, vector: np.ndarray, matrix: np.ndarray) -> None:
    for row in range(len(vector)):
        for column in range(len(out)):
            out[column] += vector[row] * matrix[row, column]


@vectorised
def _advance(buffer: np.ndarray, hop: int) -> None:
    for i in range(len(buffer) - hop):
        buffer[i] = buffer[i + hop]
    buffer[len(buffer) - hop :] = 0


@vectorised
def _cancel(sound: np.ndarray, path: np.ndarray, rule: Adaptation, state: State) -> None:
    """Let the microphone hear one hop, take away the estimated feedback, and adapt."""
    frame, receiver, estimate, taps = state.frame, state.receiver, state.estimate, len(path)
    adapting, whitened = estimate[taps - rule.taps :], state.whitened
    _advance(frame, len(sound))
    for i in range(len(sound)):
        at = len(frame) - len(sound) + i
        heard = receiver[i + 1 : i + 1 + taps]
        frame[at] = sound[i] + _dot(path, heard) - _dot(estimate, heard)
        if rule.step > 0:
            regressor = whitened[i + 1 + taps - rule.taps : i + 1 + taps]
            error = frame[at] - rule.whitening * frame[at - 1]
            # The error's own power slows adaptation at onsets, which the receiver has not yet played.
            state.error_power[0] += 0.05 * (error * error - state.error_power[0])
            power = _dot(regressor, regressor) + rule.error_weight * state.error_power[0] + 1e-12
            step = np.float32(rule.step * error / power)
            for k in range(len(adapting)):
                adapting[k] += step * regressor[k]


@vectorised
def _compress(power: np.ndarray, compressor: Compressor, state: State, gain: np.ndarray) -> None:
    gain[:] = 0
    for band in range(len(state.level_db)):
        share = compressor.bin_to_band[band]
        rise_db = 10 * np.log10(_dot(share, power) + 1e-20) - state.level_db[band]
        level_db = state.level_db[band] + rise_db * (compressor.attack if rise_db > 0 else compressor.release)
        noise_db = min(level_db, state.noise_db[band] + compressor.noise_rise_db)
        state.level_db[band], state.noise_db[band] = level_db, noise_db
        cut_db = compressor.slope * max(level_db - compressor.knee_db[band], 0.0)
        cut_db += compressor.noise_reduction_db * max(1 - (level_db - noise_db) / 12, 0.0)
        factor = np.float32(10 ** (-cut_db / 20))
        for k in range(len(gain)):
            gain[k] += factor * share[k] * compressor.gain[k]


@vectorised
def _watch_loop_gain(
    path: np.ndarray, gain: np.ndarray, gating: Gating, state: State, rng: np.random.Generator
) -> None:
    """Start the pattern round each bin whose loop gain stays too high.

    The firmware's estimator is modelled as the true gain after cancellation, with a random error.
    """
    bins = len(gain)
    residual = np.zeros(2 * bins, dtype=np.float32)
    _add_product(residual, path - state.estimate, gating.transform)
    trigger = gating.trigger * 10 ** (_ESTIMATE_ERROR_DB * rng.standard_normal() / 20)
    for k in range(bins):
        risky = gain[k] ** 2 * (residual[k] ** 2 + residual[bins + k] ** 2) > trigger**2
        state.risky_hops[k] = state.risky_hops[k] + _ESTIMATE_EVERY_HOPS if risky else 0
        if gating.allowed[k] and state.risky_hops[k] > gating.wait_hops:
            state.held_hops[max(k - gating.spread_bins, 0) : k + gating.spread_bins + 1] = gating.hold_hops


@vectorised
def _gate(gain: np.ndarray, hop_index: int, gating: Gating, state: State, gated: np.ndarray) -> None:
    periods = hop_index * gating.periods_per_hop
    phase = gating.phase[int(periods) % len(gating.phase)]
    for k in range(len(gain)):
        if state.held_hops[k] > 0 and gating.allowed[k]:
            state.held_hops[k] -= 1
            gated[k] = gating.duty > 0  # a steady cut does not chirp
            gain[k] *= gating.high_gain if (periods + phase[k]) % 1 < gating.duty else gating.low_gain


@vectorised
def _distort(
    spectrum: np.ndarray, power: np.ndarray, bank: Filterbank, smeared: np.ndarray, rng: np.random.Generator
) -> None:
    """Swap a share of the power for noise that follows the sound."""
    share = bank.distortion
    for k in range(bank.distorted_bins):
        smeared[k] += bank.distortion_follows * (power[k] - smeared[k])
        # Unrelated frames overlap to a quarter of the power, and a bin has two parts.
        spread = np.sqrt(share * smeared[k] * 4 / 2)
        for part in (k, len(power) + k):
            spectrum[part] = np.sqrt(1 - share) * spectrum[part] + spread * rng.standard_normal()


@vectorised
def _play(spectrum: np.ndarray, bank: Filterbank, whitening: float, state: State) -> None:
    receiver, whitened, overlap = state.receiver, state.whitened, state.overlap
    _add_product(overlap, spectrum, bank.synthesis)
    _advance(receiver, bank.hop)
    _advance(whitened, bank.hop)
    for i in range(bank.hop):
        at = len(receiver) - bank.hop + i
        receiver[at] = overlap[i] / np.sqrt(np.sqrt(1 + (overlap[i] / bank.saturation_pa) ** 4))
        whitened[at] = receiver[at] - whitening * receiver[at - 1]
    _advance(overlap, bank.hop)


@vectorised
def run(
    sound: np.ndarray,
    paths: np.ndarray,
    path_weights: np.ndarray,
    first_hop: int,
    bank: Filterbank,
    compressor: Compressor,
    rule: Adaptation,
    gating: Gating,
    state: State,
    rng: np.random.Generator,
    played: np.ndarray,
    gated: np.ndarray,
) -> None:
    """Take `sound` (hops, hop) at the microphone. In each hop the path is `path_weights[hop] @ paths`.

    Fills `played` (hops, hop) with the receiver's sound, and marks in `gated` (hops, bins) where the pattern
    was on. Returning them instead would make numba turn Ctrl-C into a SystemError.
    """
    bins, taps = len(compressor.gain), paths.shape[1]
    path, spectrum = np.empty(taps, dtype=np.float32), np.empty(2 * bins, dtype=np.float32)
    power, gain = np.empty(bins, dtype=np.float32), np.empty(bins, dtype=np.float32)
    for hop in range(len(sound)):
        path[:] = 0
        _add_product(path, path_weights[hop], paths)
        played[hop] = state.receiver[taps : taps + bank.hop]
        _cancel(sound[hop], path, rule, state)
        spectrum[:] = 0
        _add_product(spectrum, state.frame, bank.analysis)
        for k in range(bins):
            power[k] = spectrum[k] ** 2 + spectrum[bins + k] ** 2
        _compress(power, compressor, state, gain)
        if first_hop + hop < compressor.fade_hops:
            gain *= np.float32(((first_hop + hop) / compressor.fade_hops) ** 2)
        if gating.enabled:
            if (first_hop + hop) % _ESTIMATE_EVERY_HOPS == 0:
                _watch_loop_gain(path, compressor.gain, gating, state, rng)
            _gate(gain, first_hop + hop, gating, state, gated[hop])
        if bank.distortion > 0:
            _distort(spectrum, power, bank, state.smeared, rng)
        turn = np.exp(1j * bank.shift_per_hop_rad * (first_hop + hop))
        for k in range(bins):
            value = (
                complex(spectrum[k], spectrum[bins + k])
                * gain[k]
                * (turn if k >= bank.shifted_from_bin else 1)
            )
            spectrum[k], spectrum[bins + k] = value.real, value.imag
        _play(spectrum, bank, rule.whitening, state)
