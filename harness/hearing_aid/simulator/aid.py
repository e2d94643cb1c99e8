"""The built-in aid: a design and an audiogram, turned into the tables that its sample loop runs on."""

import numpy as np

from hearing_aid.audio import pascal
from hearing_aid.intelligibility.audiogram import Audiogram, nal_rp_gain_db
from hearing_aid.project.design import CANCELLER_OFF, AidDesign, Canceller, Modulation
from hearing_aid.project.test_box import TEST_PROGRAM
from hearing_aid.simulator import loop
from hearing_aid.simulator.ear import Controls, Crash
from hearing_aid.simulator.prescription import SPEECH_DB_SPL, quiet_gain
from hearing_aid.simulator.truth import Gated

COMFORT = "2"
"""A program for noisy places, with less gain and with noise reduction."""


class BuiltInAid:
    """Its canceller starts with most of the resting path, as if that was stored at the fitting."""

    def __init__(
        self,
        design: AidDesign,
        audiogram: Audiogram,
        rest_path: np.ndarray,
        rate_hz: int,
        rng: np.random.Generator,
        *,
        powering_on: bool = False,
    ) -> None:
        self.hop = max(int(min(design.window_ms, design.delay_ms) * rate_hz / 4000), 2)
        self.frequencies_hz = np.fft.rfftfreq(4 * self.hop, 1 / rate_hz)
        self._audiogram, self._rate_hz, self._rng = audiogram, rate_hz, rng
        self.design, self.path_step, self.noise_db_spl = design, self.hop, design.microphone_noise_db_spl
        self.gated: Gated | None = None
        self.crash: Crash | None = None
        self._taps = taps = len(rest_path)
        self._delay_samples = max(round(design.delay_ms * rate_hz / 1000), 4 * self.hop)
        self._fade_hops = self._hops(design.power_on_ms) * powering_on
        self._hops_done = 0
        self._pattern_start = rng.random()
        self._controls = Controls()
        self._make_tables(design)
        bins, bands = len(self.frequencies_hz), design.compressor_bands
        line = taps + self._delay_samples - 3 * self.hop
        sizes = [line, line, taps, 4 * self.hop, 4 * self.hop, bands, bands, bins, bins, bins, 1]
        self._state = loop.State(*(np.zeros(size, dtype=np.float32) for size in sizes))
        self._state.level_db[:] = self._compressor.knee_db
        if design.canceller.step > 0:
            self._state.estimate[-self._rule.taps :] = 0.9 * rest_path[: self._rule.taps][::-1]

    def adjust(self, controls: Controls) -> None:
        if controls == self._controls:
            return
        self._controls, design = controls, self.design
        changes: dict[str, object] = {"gain_db": design.gain_db + controls.volume_db}
        if str(controls.program) == COMFORT:
            changes["gain_db"] = design.gain_db + controls.volume_db - 3
            changes["high_gain_db"] = design.high_gain_db - 3
            changes["noise_reduction_db"] = design.noise_reduction_db + 3
        elif controls.program in (CANCELLER_OFF, TEST_PROGRAM):
            changes |= {"canceller": Canceller(step=0, shift_hz=0), "modulation": Modulation(enabled=False)}
            self._state.estimate[:] = 0
        if controls.program == TEST_PROGRAM:
            changes["noise_reduction_db"] = 0
        self._make_tables(design.model_copy(update=changes))

    def _make_tables(self, design: AidDesign) -> None:
        gain = quiet_gain(design, self._audiogram, self.frequencies_hz)
        self._bank = self._make_filterbank(design)
        self._compressor = self._make_compressor(design, gain)
        self._gating = self._make_gating(design.modulation)
        taps = min(round(design.canceller.length_ms * self._rate_hz / 1000), self._taps)
        self._rule = loop.Adaptation(
            float(design.canceller.step),
            taps,
            float(design.canceller.whitening),
            float(design.canceller.restraint * taps * np.mean(gain**2)),
        )

    def process(self, sound: np.ndarray, paths: np.ndarray, path_weights: np.ndarray) -> np.ndarray:
        hops = np.ascontiguousarray(sound, dtype=np.float32).reshape(-1, self.hop)
        played, gated = np.empty_like(hops), np.zeros((len(hops), len(self.frequencies_hz)), dtype=bool)
        loop.run(
            hops,
            np.ascontiguousarray(paths[:, ::-1], dtype=np.float32),
            np.ascontiguousarray(path_weights, dtype=np.float32),
            self._hops_done,
            self._bank,
            self._compressor,
            self._rule,
            self._gating,
            self._state,
            self._rng,
            played,
            gated,
        )
        self._hops_done += len(played)
        self.gated = Gated(
            gated, self.hop / self._rate_hz, self.frequencies_hz[1], self.design.delay_ms / 1000
        )
        return played.ravel()

    def stable_gain_db(self, path: np.ndarray) -> float:
        """Return the gain to add in quiet before Nyquist's criterion fails, with no canceller or shift."""
        frequencies_hz = np.fft.rfftfreq(1 << 15, 1 / self._rate_hz)
        delay = np.exp(-2j * np.pi * frequencies_hz * self._delay_samples / self._rate_hz)
        gain = np.interp(frequencies_hz, self.frequencies_hz, self._compressor.gain)
        round_trip = gain * delay * np.fft.rfft(path, 1 << 15)
        in_phase = np.diff(round_trip.imag > 0, append=False) & (round_trip.real > 0)
        return float(-20 * np.log10(np.abs(round_trip[in_phase]).max()))

    def _hops(self, duration_ms: float) -> float:
        return duration_ms * self._rate_hz / 1000 / self.hop

    def _transform(self, sample_indices: np.ndarray) -> np.ndarray:
        angle = 2 * np.pi * np.outer(sample_indices, self.frequencies_hz) / self._rate_hz
        return np.hstack([np.cos(angle), -np.sin(angle)])

    def _make_filterbank(self, design: AidDesign) -> loop.Filterbank:
        size = 4 * self.hop
        windowed = np.hanning(size + 1)[:-1, None] * self._transform(np.arange(size))
        mirrored = np.tile(np.r_[1, np.full(size // 2 - 1, 2), 1], 2)
        scale = np.sqrt(2 / 0.375) / size  # makes the bins' powers add up to the sound's
        aided_speech = _speech_power(self.frequencies_hz) * 10 ** (
            nal_rp_gain_db(self._audiogram, self.frequencies_hz) / 10
        )
        return loop.Filterbank(
            analysis=(windowed * scale).astype(np.float32),
            synthesis=np.ascontiguousarray((windowed * mirrored).T / (1.5 * size * scale), dtype=np.float32),
            hop=self.hop,
            shifted_from_bin=int(np.searchsorted(self.frequencies_hz, design.canceller.shift_above_hz)),
            shift_per_hop_rad=2 * np.pi * design.canceller.shift_hz * self.hop / self._rate_hz,
            distortion=float(design.distortion),
            distorted_bins=int(np.searchsorted(self.frequencies_hz, design.distortion_below_hz)),
            distortion_follows=float(design.distortion_follows),
            saturation_pa=float(np.sqrt(aided_speech.sum()) * 10 ** (design.headroom_db / 20)),
        )

    def _make_compressor(self, design: AidDesign, gain: np.ndarray) -> loop.Compressor:
        warped = np.log(self.frequencies_hz + 700)
        centres = np.linspace(np.log(950), np.log(8000), design.compressor_bands)
        shares = np.array([np.interp(warped, centres, one) for one in np.eye(design.compressor_bands)])
        shares **= design.crossover_steepness
        shares /= shares.sum(axis=0)
        speech_db = 10 * np.log10(shares @ _speech_power(self.frequencies_hz) + 1e-20)
        return loop.Compressor(
            gain=gain.astype(np.float32),
            bin_to_band=shares.astype(np.float32),
            knee_db=speech_db + design.knee_db_spl - SPEECH_DB_SPL,
            slope=1 - 1 / design.compression_ratio,
            attack=float(1 - np.exp(-1 / self._hops(design.attack_ms))),
            release=float(1 - np.exp(-1 / self._hops(design.release_ms))),
            noise_reduction_db=float(design.noise_reduction_db),
            noise_rise_db=5 / self._hops(1000),
            fade_hops=float(self._fade_hops),
        )

    def _pattern_phase(self, modulation: Modulation) -> np.ndarray:
        """Return how far each bin leads the clock, in periods, shaped (periods until it repeats, bins)."""
        band = (self.frequencies_hz // modulation.band_hz).astype(int)
        # Not drawn from the aid's stream, so that a change of settings keeps the pattern.
        drawn = np.random.default_rng(int(self._pattern_start * 2**32)).random((61, band[-1] + 1))[:, band]
        diagonal = self.frequencies_hz / modulation.band_hz / modulation.bands_per_period
        phase = {
            "diagonal": diagonal,
            "stepped": band / modulation.bands_per_period,
            "checkerboard": band / 2,
            "in-phase": band * 0,
            "scattered": drawn[0],
            "random": drawn,
            "jittered": diagonal + drawn[:, :1],
        }[modulation.pattern]
        return np.ascontiguousarray(np.atleast_2d(phase))

    def _make_gating(self, modulation: Modulation) -> loop.Gating:
        return loop.Gating(
            enabled=modulation.enabled,
            transform=self._transform(np.arange(self._taps)).astype(np.float32),
            allowed=(modulation.low_hz <= self.frequencies_hz) & (self.frequencies_hz <= modulation.high_hz),
            phase=self._pattern_phase(modulation) + self._pattern_start,
            periods_per_hop=1 / self._hops(modulation.period_ms),
            duty=float(modulation.duty),
            low_gain=10 ** (-modulation.depth_db / 20),
            high_gain=10 ** (modulation.boost_db / 20),
            trigger=10 ** (modulation.trigger_db / 20),
            wait_hops=round(self._hops(modulation.wait_ms)),
            hold_hops=max(round(self._hops(modulation.hold_ms)), 4),
            spread_bins=round(modulation.spread_hz / self.frequencies_hz[1]),
        )


def open_loop_twin(design: AidDesign) -> AidDesign:
    """Return the design with nothing that acts against feedback, except for its frequency shift."""
    shift = design.canceller.model_dump(include={"shift_hz", "shift_above_hz"})
    return design.model_copy(
        update={"canceller": Canceller(step=0, **shift), "modulation": Modulation(enabled=False)}
    )


def _speech_power(frequencies_hz: np.ndarray) -> np.ndarray:
    """Return average speech per bin, in Pa**2: flat to 500 Hz, then falling 9 dB an octave."""
    shape = np.maximum(frequencies_hz / 500, 1) ** -3
    return shape / shape.sum() * pascal(SPEECH_DB_SPL) ** 2
