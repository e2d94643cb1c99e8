"""Trains the networks of Lauridsen's chapter 4 in five folds, with checkpoints."""

import hashlib
import itertools
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hearing_aid.errors import HearingAidError
from hearing_aid.files import write_text
from hearing_aid.files.schema import Schema
from hearing_aid.labelled import Recording, folds, metrics, thinned
from hearing_aid_models.lauridsen import network
from hearing_aid_models.lauridsen.detector import Lauridsen, median_filter
from hearing_aid_models.lauridsen.examples import Examples, ReferenceUse, sample_examples
from hearing_aid_models.ninos import tune_ninos

FOLDS = 5
BATCH = 256
PATIENCE = 4
WHOLE_RECORDINGS_S = 600
"""How much of a fold is used where a study needs consecutive frames."""
TIMELINE_FRAMES = 1500
CHECKPOINT_VERSION = 1

Matrix = list[list[int]]


class Design(NamedTuple):
    context: int
    use: ReferenceUse
    hidden: tuple[int, ...]
    undersampled: bool = False


class OverTime(Schema):
    """The network on whole test recordings, with and without the median filter, and NINOS beside it."""

    confusion: dict[str, Matrix]
    timeline_of: str
    timeline: dict[str, list[int]]


class Trial(Schema):
    """One design in one fold."""

    design: Design
    test: Matrix
    variance_kept: float
    losses: list[tuple[float, float]]
    over_time: OverTime | None
    """For the best design only."""


class _Checkpoint(Schema):
    trials: list[Trial]


class CrossValidation:
    """Each fold tests on one part, stops early on the next and trains on the other three."""

    def __init__(self, recordings: Sequence[Recording], frames: int, seed: int, device: str) -> None:
        self._recordings, self._frames, self._seed, self._device = recordings, frames, seed, device
        self._parts = folds(recordings, FOLDS, seed)
        if not all(any(recording.events() for recording in part) for part in self._parts):
            raise HearingAidError(
                f"one of the {FOLDS} folds holds no artefact. Label more recordings, or try another --seed."
            )
        self.has_references = all(recording.reference for recording in recordings)

    def run(
        self, designs: Sequence[Design], best: Design, checkpoints: Path, progress: Callable[[int, int], None]
    ) -> dict[Design, list[Trial]]:
        """Each design's trials, in the order of the folds. `progress` gets the networks done and in all."""
        trials: dict[Design, list[Trial]] = {design: [] for design in sorted(designs)}
        groups = [list(group) for _, group in itertools.groupby(trials, key=lambda design: design[:2])]
        for fold, group in itertools.product(range(FOLDS), groups):
            progress(sum(map(len, trials.values())), FOLDS * len(trials))
            key = hashlib.sha256(f"{self._fingerprint} {fold} {group} {best}".encode()).hexdigest()
            path = checkpoints / f"{key[:16]}.json"
            if not path.exists():
                write_text(path, _Checkpoint(trials=self._train(fold, group, best)).model_dump_json())
            for trial in _Checkpoint.model_validate_json(path.read_bytes()).trials:
                trials[trial.design].append(trial)
        return trials

    @cached_property
    def _fingerprint(self) -> str:
        """Changes with anything that would change a result, so that no stale checkpoint is used."""
        files = [path.stat() for r in self._recordings for path in (r.audio, r.reference) if path]
        data = [(r.name, r.events()) for r in self._recordings], [(f.st_size, f.st_mtime_ns) for f in files]
        return hashlib.sha256(repr((CHECKPOINT_VERSION, data, self._frames, self._seed)).encode()).hexdigest()

    @cached_property
    def _examples(self) -> Examples:
        return sample_examples(
            self._recordings, self._frames, stretch=1, reference=self.has_references, device=self._device
        )

    def _train(self, fold: int, designs: Sequence[Design], best: Design) -> list[Trial]:
        """Designs that share their inputs, and so their whitening."""
        test, validation, *rest = self._parts[fold:] + self._parts[:fold]
        training = list(itertools.chain(*rest))
        parts = [self._examples.of(part) for part in (training, validation, test)]
        trials = []
        with network.seeded_and_fast(self._seed + fold):
            whitening = network.fit_whitening(
                parts[0], designs[0].context, designs[0].use, most=12_000, passes=2
            )
            fitted, stopping, tested = map(whitening, parts)
            for design in designs:
                shown = network.undersampled(fitted) if design.undersampled else fitted
                trained = network.train_network(
                    shown, stopping, design.hidden, batch=BATCH, patience=PATIENCE
                )
                over_time = (
                    _over_time(network.as_detector(whitening, trained.network), training, test)
                    if design == best
                    else None
                )
                trials.append(
                    Trial(
                        design=design,
                        test=network.confusion(trained.network, tested).tolist(),
                        variance_kept=whitening.variance_kept,
                        losses=trained.losses,
                        over_time=over_time,
                    )
                )
        return trials


def _over_time(detector: Lauridsen, training: Sequence[Recording], test: Sequence[Recording]) -> OverTime:
    """His section 4.7, with NINOS in the place of the manufacturer's detector."""
    ninos = tune_ninos(training, WHOLE_RECORDINGS_S)
    timelines = {}
    for recording in thinned(test, WHOLE_RECORDINGS_S):
        raw = detector.probabilities(recording.sound).argmax(axis=1)
        timelines[recording.name] = {
            "labels": metrics.classes(recording.events() or [], len(raw)),
            "network": raw,
            "network, median filter": median_filter(raw),
            "NINOS": metrics.classes(ninos.detect(recording.sound, None), len(raw)),
        }
    name = max(timelines, key=lambda name: len(np.unique(timelines[name]["labels"])))
    start = max(0, int(timelines[name]["labels"].astype(bool).argmax()) - TIMELINE_FRAMES // 10)
    whole = {
        who: np.sum(
            [metrics.confusion(said["labels"], said[who]) for said in timelines.values()], axis=0
        ).tolist()
        for who in list(timelines[name])[1:]
    }
    excerpt = {who: said[start : start + TIMELINE_FRAMES].tolist() for who, said in timelines[name].items()}
    return OverTime(confusion=whole, timeline_of=name, timeline=excerpt)
