"""The three-level coherence SII of Kates and Arehart (2005), calibrated in dB SPL."""

from dataclasses import dataclass

import numpy as np

from hearing_aid.audio import REFERENCE_PA, Audio
from hearing_aid.intelligibility import segments
from hearing_aid.intelligibility.audibility import (
    CRITICAL_BANDS,
    BadInput,
    Bands,
    band_audibility,
    decibels,
    field_to_eardrum_db,
)
from hearing_aid.intelligibility.audiogram import Audiogram

HIGHEST_RATE_HZ = 20_000
SHORTEST_S = 0.5
FEWEST_SEGMENTS = 16
REGION_EDGES_DB = (-30, -10, 0)
I3_OFFSET = -3.47
I3_WEIGHTS = np.array([1.84, 9.99, 0.0])


@dataclass(frozen=True)
class Csii:
    """The index, 0 to 1, of the soft, middling and loud segments of the speech."""

    low: float
    mid: float
    high: float
    bands: dict[int, float]
    """`index` per critical band, by centre in Hz, before the weighting by importance."""

    @property
    def i3(self) -> float:
        """The predicted share of sentences understood. It saturates: 0.92 where the regions score 0.5."""
        return i3(self.low, self.mid)

    @property
    def index(self) -> float:
        """The regions averaged with the weights of I3. It ranks as I3 does, and does not saturate."""
        return float(np.average([self.low, self.mid, self.high], weights=I3_WEIGHTS))


def i3(low: float, mid: float) -> float:
    return float(1 / (1 + np.exp(-I3_OFFSET - I3_WEIGHTS @ (low, mid, 0))))


def csii(
    clean: Audio,
    heard: Audio,
    audiogram: Audiogram | None = None,
    *,
    lag_s: float = 0.0,
    at_eardrum: bool = False,
) -> Csii:
    """Return how much of `clean`, at any level, an ear gets from `heard`, in pascal.

    With no audiogram, hearing is normal.

    A sound at time t in `clean` is at t + `lag_s` in `heard`, give or take 40 ms. A steady frequency shift of
    up to 60 Hz, in some bands or all, is not held against the aid. `heard` is a free-field pressure unless
    `at_eardrum`.
    """
    _check(clean, heard)
    rate_hz = min(heard.rate_hz, HIGHEST_RATE_HZ)
    speech, output = (sound.resampled(rate_hz).samples[:, 0] for sound in (clean, heard))
    clean_segments = segments.cut(speech, rate_hz)
    clean_spectra = segments.spectra(clean_segments)
    regions = level_regions(clean_segments)

    lag = segments.best_lag_samples(clean_segments, output, round(lag_s * rate_hz))
    heard_spectra = segments.spectra(segments.cut(segments.delayed(output, lag, len(speech)), rate_hz))

    predictors = segments.predictors(clean_segments, clean_spectra, heard_spectra, rate_hz)
    speech_db, noise_db = region_levels_db(CRITICAL_BANDS, predictors, heard_spectra, regions, rate_hz)
    centre_hz = CRITICAL_BANDS.centre_hz
    ear_db = field_to_eardrum_db(centre_hz) if at_eardrum else 0
    threshold_db_hl = audiogram.at(centre_hz) if audiogram else np.zeros(len(centre_hz))
    audibility = band_audibility(CRITICAL_BANDS, speech_db - ear_db, noise_db - ear_db, threshold_db_hl)
    low, mid, high = (audibility @ CRITICAL_BANDS.importance).tolist()
    by_band = np.average(audibility, axis=0, weights=I3_WEIGHTS)
    return Csii(low, mid, high, dict(zip(centre_hz.tolist(), by_band.tolist(), strict=True)))


def _check(clean: Audio, heard: Audio) -> None:
    for name, sound in (("clean", clean), ("heard", heard)):
        if sound.channels != 1 or sound.duration_s < SHORTEST_S or not np.isfinite(sound.samples).all():
            raise BadInput(f"CSII: the {name} sound needs one channel of finite samples, 0.5 s or longer")


def level_regions(cut: np.ndarray) -> np.ndarray:
    """Which segments are low, mid and high in level, shaped (3, segments).

    Few segments are coherent by chance, so a sparse region takes those of all three.
    """
    energy = np.einsum("ij,ij->i", cut, cut)
    region = np.digitize(energy, energy.mean() * 10 ** (np.array(REGION_EDGES_DB) / 10))
    members = region == np.arange(1, 4)[:, None]
    members[members.sum(axis=1) < FEWEST_SEGMENTS] = region > 0
    return members


def region_levels_db(
    bands: Bands, predictors: segments.Predictors, heard: np.ndarray, regions: np.ndarray, rate_hz: int
) -> tuple[np.ndarray, np.ndarray]:
    """Spectrum levels of the coherent part of `heard` and of the rest, each shaped (regions, bands).

    The SII expects the long-term level of speech, so each region is raised or lowered by the distance of its
    clean speech from that level. What the aid's compression does to the region stays.
    """
    mean = (regions / regions.sum(axis=1, keepdims=True)).astype(np.float32)
    clean, shifted = predictors.unshifted, predictors.shifted
    clean_power = segments.power(clean)
    clean_mean, heard_mean = mean @ clean_power + 1e-30, mean @ segments.power(heard)
    cross = mean @ (heard * clean.conj())
    coherent = segments.power(cross.astype(complex)) / clean_mean
    if shifted is not None:
        # Only what the first predictor cannot explain counts again (Gram-Schmidt).
        overlap = mean @ (shifted * clean.conj()) / clean_mean
        novel = mean @ segments.power(shifted) - segments.power(overlap) * clean_mean
        novel_cross = mean @ (heard * shifted.conj()) - cross * overlap.conj()
        coherent += segments.power(novel_cross.astype(complex)) / np.maximum(novel, 1e-3 * clean_mean)

    size = 2 * (heard.shape[1] - 1)
    per_hz = 2 / (rate_hz * np.sum(np.hamming(size) ** 2) * REFERENCE_PA**2)
    scale = per_hz * clean_power.mean() / clean_mean.mean(axis=1, keepdims=True, dtype=float)
    filters = _roex_filters(bands, np.fft.rfftfreq(size, 1 / rate_hz), predictors.seam_bins)
    return decibels(scale * (coherent @ filters.T)), decibels(scale * ((heard_mean - coherent) @ filters.T))


def _roex_filters(bands: Bands, frequencies_hz: np.ndarray, skipped_bins: tuple[int, ...]) -> np.ndarray:
    """Weights that average a spectrum over each band. A band above the Nyquist frequency gets nothing."""
    distance = 4 * np.abs(frequencies_hz - bands.centre_hz[:, None]) / bands.width_hz[:, None]
    weights = (1 + distance) * np.exp(-distance) * ~np.isin(np.arange(len(frequencies_hz)), skipped_bins)
    in_range = bands.centre_hz <= frequencies_hz[-1]
    return weights / weights.sum(axis=1, keepdims=True) * in_range[:, None]
