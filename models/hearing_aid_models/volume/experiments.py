"""The experiment of Zhou et al., and the wide task that they left open."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hearing_aid.audio import Audio
from hearing_aid.files.schema import Schema
from hearing_aid.intelligibility.audibility import THIRD_OCTAVES
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS, nal_rp_gain_db
from hearing_aid.intelligibility.wearer import RATE_HZ, Situation, Wearer, mix
from hearing_aid_models.volume import buechler, perceptron
from hearing_aid_models.volume.clips import Clips, excerpt, flat, varied
from hearing_aid_models.volume.features import (
    LEVEL_COLUMN,
    CoherentLevels,
    modulation_and_level,
    with_audiogram,
)

MEAN = "predict the mean"
OURS = "ours: modulation and level"
ZHOU_LEVEL_DB_SPL = 65
ZHOU_HIDDEN_UNITS = 14
OUR_HIDDEN_UNITS = 48

Progress = Callable[[Sequence[Any], str], Iterable[Any]]


class Score(Schema):
    mse_db2: float
    sii_lost: float
    """The mean SII at the wearer's choice, less that at the learner's, which is kept within their comfort."""
    mse_by_repetition: tuple[float, ...]


class Outcome(Schema):
    task: str
    material: str
    scores: dict[str, Score]


@dataclass(frozen=True)
class Case:
    """A wearer in a situation: the gain that they choose, and what each learner is told."""

    wearer: Wearer
    situation: Situation
    gain_db: float
    inputs: dict[str, np.ndarray]


def zhou_experiment(
    speech: Clips, seed: int, progress: Progress, repetitions: int = 100, clip_s: float = 30
) -> Outcome:
    """12 clips in white noise at 26 SNRs, for a profound loss; 200 random files train and 100 test."""
    rng = np.random.default_rng(seed)
    longest = sorted(flat(speech), key=lambda clip: -clip.length)[:12]
    clips = [excerpt(longest[index % len(longest)], clip_s, rng) for index in range(12)]
    listeners = [(Wearer(STANDARD_AUDIOGRAMS["N7"], minds_loudness=False), ZHOU_LEVEL_DB_SPL)]
    cases: list[Case] = []
    for clip, snr_db in progress([(clip, snr_db) for clip in clips for snr_db in range(-10, 16)], "Features"):
        cases += _cases(clip, Audio(rng.standard_normal(clip.length), RATE_HZ), snr_db, listeners)
    order = np.array([rng.permutation(len(cases)) for _ in range(repetitions)])
    scores, _ = _compare(cases, order[:, :200], order[:, 200:300], seed, progress, steps=1500)
    mean_s = np.mean([clip.duration_s for clip in longest])
    material = f"{len(longest)} different clips of {mean_s:.0f} s, looped to {clip_s:g} s"
    return Outcome(task="Zhou's task", material=material, scores=scores)


def wide_experiment(
    training: tuple[Clips, Clips], test: tuple[Clips, Clips], seed: int, progress: Progress, sounds: int
) -> tuple[Outcome, perceptron.Perceptron]:
    """Each pair is speech and noise. Also returns our learner's network."""
    rng = np.random.default_rng(seed)
    cases = list(_wide_cases(*training, rng, progress(range(sounds), "Training sounds"), vary=True))
    trained = len(cases)
    cases += _wide_cases(*test, rng, progress(range(sounds // 4), "Test sounds"), vary=False)
    order = np.arange(len(cases))[None]
    scores, ours = _compare(cases, order[:, :trained], order[:, trained:], seed, progress, steps=4 * sounds)
    material = "; ".join(
        f"{role} on {count} cases from {len(flat(speech))} speech clips and {len(flat(noise))} noises"
        for role, count, (speech, noise) in (
            ("Trained", trained, training),
            ("tested", len(cases) - trained, test),
        )
    )
    return Outcome(task="Wide task", material=material, scores=scores), ours


def _wide_cases(
    speech: Clips, noise: Clips, rng: np.random.Generator, sounds: Iterable[int], *, vary: bool
) -> Iterator[Case]:
    pools = flat(speech), flat(noise)
    for _ in sounds:
        duration_s = int(rng.integers(3, 9))
        voice, masker = (excerpt(pool[rng.integers(len(pool))], duration_s, rng) for pool in pools)
        if vary:
            voice, masker = varied(voice, 0.25, rng), varied(masker, 0.8, rng)
        listeners = [(Wearer(audiogram), rng.uniform(50, 85)) for audiogram in STANDARD_AUDIOGRAMS.values()]
        yield from _cases(voice, masker, rng.uniform(-10, 30), listeners)


def _cases(speech: Audio, noise: Audio, snr_db: float, listeners: list[tuple[Wearer, Any]]) -> Iterator[Case]:
    """The sound is analysed once, and then moved to each listener's level."""
    speech, noise, sound = mix(speech, noise, snr_db, ZHOU_LEVEL_DB_SPL)
    situation = Situation.of(speech, noise, ZHOU_LEVEL_DB_SPL)
    coherent = CoherentLevels.of(speech, sound)
    conventional = list(buechler.features(sound).values())
    ours = modulation_and_level(sound)
    for wearer, level_db_spl in listeners:
        change_db = level_db_spl - ZHOU_LEVEL_DB_SPL
        prescribed_db = nal_rp_gain_db(wearer.audiogram, THIRD_OCTAVES.centre_hz)
        features = {
            "Zhou: CSII": coherent.zhou_features(wearer.audiogram, change_db),
            "Zhou: CSII, after NAL-RP gain": coherent.zhou_features(
                wearer.audiogram, change_db + prescribed_db
            ),
            "Zhou: conventional": np.array(conventional),
            "control: conventional and level": np.array([*conventional, level_db_spl]),
            OURS: ours + change_db * (np.arange(len(ours)) == LEVEL_COLUMN),
        }
        heard = situation.at_level(level_db_spl)
        inputs = {name: with_audiogram(values, wearer.audiogram) for name, values in features.items()}
        yield Case(wearer, heard, wearer.preferred_gain_db(heard), inputs)


def _compare(
    cases: list[Case], training: np.ndarray, test: np.ndarray, seed: int, progress: Progress, steps: int
) -> tuple[dict[str, Score], perceptron.Perceptron]:
    """`training` and `test` index the cases, shaped (repetitions, cases)."""
    gains_db = np.array([case.gain_db for case in cases])
    means_db = np.broadcast_to(gains_db[training].mean(axis=1, keepdims=True), test.shape)
    scores, networks = {MEAN: _score(cases, test, means_db)}, {}
    for name in progress(list(cases[0].inputs), "Learning"):
        inputs = np.array([case.inputs[name] for case in cases])
        units = OUR_HIDDEN_UNITS if name == OURS else ZHOU_HIDDEN_UNITS
        networks[name] = perceptron.fit(inputs[training], gains_db[training], units, seed, steps)
        scores[name] = _score(cases, test, networks[name](inputs[test]))
    return scores, networks[OURS]


def _score(cases: list[Case], test: np.ndarray, predicted_db: np.ndarray) -> Score:
    chosen_db = np.array([case.gain_db for case in cases])[test]
    errors = np.mean((predicted_db - chosen_db) ** 2, axis=1)
    lost = [
        cases[i].wearer.sii_lost(cases[i].situation, cases[i].gain_db, predicted_db[test == i])
        for i in np.unique(test)
    ]
    return Score(
        mse_db2=errors.mean(), sii_lost=np.concatenate(lost).mean(), mse_by_repetition=errors.tolist()
    )
