"""What a simulated aid is made of. The defaults are a healthy aid."""

from typing import Literal

from pydantic import Field, PositiveFloat

from hearing_aid.audio.events import EARS, Ear
from hearing_aid.files.schema import Schema

CANCELLER_OFF = "canceller-off"
"""A program with no canceller, frequency shift or modulation."""
Pattern = Literal["diagonal", "checkerboard", "stepped", "in-phase", "scattered", "random", "jittered"]


class Canceller(Schema):
    """An NLMS filter that learns the feedback path from pre-whitened signals."""

    step: float = Field(0.007, ge=0, le=0.5, description="Adaptation speed; 0 turns the canceller off.")
    length_ms: float = Field(3.2, ge=1, le=10)
    whitening: float = Field(0.9, ge=0, lt=1, description="Pre-emphasis of the adaptation signals.")
    restraint: float = Field(
        1, ge=1e-5, le=1, description="How much a loud input slows adaptation. With none, it would overflow."
    )
    shift_hz: float = Field(15, ge=-100, le=100, description="Frequency shift that decorrelates the loop.")
    shift_above_hz: float = Field(500, ge=0)


class Modulation(Schema):
    """Spectro-temporal gating of the bands whose estimated loop gain passes `trigger_db`."""

    enabled: bool = True
    pattern: Pattern = "diagonal"
    trigger_db: float = 7
    wait_ms: float = Field(150, ge=0, description="How long the loop gain must stay over the trigger.")
    hold_ms: float = Field(100, ge=0)
    period_ms: float = Field(32, ge=4)
    duty: float = Field(0.5, ge=0, lt=1, description="Share of a period at full gain; 0 is a steady cut.")
    depth_db: float = Field(30, ge=0)
    boost_db: float = Field(0, ge=0, le=12, description="Raises the rest of the period.")
    band_hz: float = Field(312, ge=50)
    bands_per_period: float = Field(4, description="Slope of the stripes; the sign is their direction.")
    spread_hz: float = Field(600, ge=0, description="How far around a risky frequency the pattern reaches.")
    low_hz: float = Field(1000, ge=0)
    high_hz: float = Field(8000, gt=0)


class Faults(Schema):
    """Faults to plant. Each is off at 0."""

    ears: tuple[Ear, ...] = EARS
    overflow_db_spl: float = Field(0, ge=0, description="Input with higher peaks wraps round.")
    delay_ms: float = Field(0, ge=0, le=40)
    warble_ms: float = Field(0, ge=0, le=10, description="The delay swings so much, five times a second.")
    repeat_ms: float = Field(0, ge=0, le=40, description="Twice a second, a block repeats for so long.")
    pump_db: float = Field(0, ge=0, description="The gain swings so much, three times a second.")
    clip_db_spl: float = Field(0, ge=0)
    mute_ms: float = Field(0, ge=0, description="Each second.")
    invert: bool = False
    click_db_spl: float = Field(0, ge=0, description="The peak of a click each second.")
    hum_db_spl: float = Field(0, ge=0, description="At 100 Hz.")
    burst_db_spl: float = Field(0, ge=0, description="Noise for 30 ms in every 2 s.")
    squeal_db_spl: float = Field(0, ge=0, description="For 250 ms in every 4 s.")
    squeal_share: float = Field(1, ge=0, le=1, description="The share of takes that have the squeal.")


class AidDesign(Schema):
    """The signal processing of a pair of aids. Their gain at 65 dB SPL is the audiogram's NAL-RP."""

    gain_db: float = Field(0, ge=-60, le=60, description="Added to the prescription.")
    high_gain_db: float = Field(0, ge=-60, le=60, description="Added above 2 kHz.")
    trim_db: dict[PositiveFloat, float] = Field({}, description="Octave-wide bumps, by centre in Hz.")
    bandwidth_hz: float = Field(8000, ge=2000)
    delay_ms: float = Field(7, ge=2, le=20)
    window_ms: float = Field(6.4, ge=1, le=13, description="Of the filterbank; shortened to fit the delay.")
    compressor_bands: int = Field(8, ge=1, le=32)
    crossover_steepness: float = Field(1, ge=1, le=20, description="At 1 the bands are triangles.")
    compression_ratio: float = Field(1.5, ge=1, le=10)
    knee_db_spl: float = Field(50, ge=20, le=90)
    attack_ms: float = Field(5, gt=0)
    release_ms: float = Field(80, gt=0)
    noise_reduction_db: float = Field(0, ge=0, le=30)
    distortion: float = Field(0, ge=0, le=1, description="Share of the sound swapped for noise.")
    distortion_below_hz: float = Field(100_000, ge=0)
    distortion_follows: float = Field(
        0.02, gt=0, le=1, description="At 1 the noise does not trail the sound."
    )
    headroom_db: float = Field(28, ge=0, description="Receiver saturation over aided speech at 65 dB SPL.")
    microphone_noise_db_spl: float = 26
    power_on_ms: float = Field(200, ge=0, description="How long its gain takes to come up after a restart.")
    volume_learning: float = Field(0, ge=-1, le=2, description="Share of a volume correction that it keeps.")
    dead_ears: tuple[Ear, ...] = ()
    canceller: Canceller = Canceller()
    modulation: Modulation = Modulation()
    faults: Faults = Faults()
