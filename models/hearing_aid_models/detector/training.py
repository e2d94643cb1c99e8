"""Trains or fine-tunes both networks on labelled recordings, and writes the model and its card."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from hearing_aid.analysis.evaluation import evaluate
from hearing_aid.errors import HearingAidError
from hearing_aid.files import file_sha256, text_sha256, write_text
from hearing_aid.labelled import Recording, folds, reviewed
from hearing_aid_models.detector.detector import NetworkDetector
from hearing_aid_models.detector.examples import Excerpts
from hearing_aid_models.detector.fitting import Schedule, fit
from hearing_aid_models.detector.network import Network
from hearing_aid_models.detector.weights import MODES, load_networks, save_networks

WIDTHS = {"guided": (32, 40, 40, 64), "blind": (48, 48, 64, 64, 96, 96, 96)}
"""With no reference the task is harder, and has no speed to keep."""
FROM_SCRATCH = Schedule(steps=50_000, batch=32, learning_rate=6e-3)
FINE_TUNING = Schedule(steps=300, batch=4, learning_rate=2e-4)
_MOST_HELD_OUT = 150

_CARD = """\
# Detector `{name}`

Finds howl and alpha in each ear of a recording, with its reference or without. Severity is not calibrated on
listeners.

| | |
|---|---|
| SHA-256 | `{sha256}` |
| Started from | {start} |
| Training data | {recordings:,} recordings of {sources} sources, {hours:.2f} h |
| Simulated takes mixed in, against forgetting | {rehearsed} |
| Training | {schedule.steps:,} steps of {schedule.batch} crops, seed {seed} |
| Learning rate | {schedule.learning_rate:.2g} |
| Networks trained | {modes}, with {frozen_layers} layers frozen |
| Held out | {held_out} recordings of other sources |
{scores}

The held-out recordings come from the same collection as the training data. For other aids or rigs, run
`hearing-aid evaluate` on recordings of theirs.
"""


@dataclass(frozen=True)
class Training:
    recordings: Sequence[Recording]
    out: Path
    start: Path | None = None
    """The model to fine-tune."""
    rehearsal: Sequence[Recording] = ()
    """Trained on too, so that fine-tuning keeps artefacts that the lab's labels lack."""
    modes: Sequence[str] = MODES
    """The networks to train. The others are copied from `start`."""
    frozen_layers: int = 0
    learning_rate: float | None = None
    steps: int | None = None
    batch: int | None = None
    seed: int = 0
    device: str = "cpu"
    progress: Callable[[str], None] = print

    def run(self) -> str:
        """Train, write the model, and return its card. An interrupted training resumes."""
        training, held_out = self.split()
        save_networks(self.out, {mode: self.train_network(mode, training) for mode in MODES})
        for mode in MODES:
            self.checkpoint(mode, training).unlink(missing_ok=True)
        card = _CARD.format(
            name=self.out.stem,
            sha256=file_sha256(self.out),
            start=f"`{self.start.stem}`, `{file_sha256(self.start)}`" if self.start else "random weights",
            recordings=len(training),
            sources=len({recording.source for recording in training}),
            hours=sum(recording.duration_s for recording in training) / 3600,
            rehearsed=len(self.rehearsal),
            schedule=self.schedule,
            modes=" and ".join(self.modes),
            frozen_layers=self.frozen_layers,
            seed=self.seed,
            held_out=len(held_out),
            scores="\n".join(self._scores(held_out)),
        )
        write_text(self.out.with_suffix(".md"), card)
        return card

    def check(self) -> None:
        """Raise now what would otherwise end the training after minutes."""
        if self.start:
            load_networks(self.start)
        training, held_out = self.split()
        for recording in (*training, *held_out):
            recording.events()
        if not self.start and (set(self.modes) != set(MODES) or self.frozen_layers):
            raise HearingAidError(
                "a model from scratch needs both networks whole. Leave out --only and --freeze."
            )
        if not self.start and not any(recording.reference for recording in training):
            raise HearingAidError(
                "no training recording has a reference (NAME.ref.wav). Add them, or fine-tune."
            )

    @property
    def schedule(self) -> Schedule:
        default = FINE_TUNING if self.start else FROM_SCRATCH
        batch = self.batch or default.batch
        rate = self.learning_rate or default.learning_rate * (batch / default.batch) ** 0.5
        return Schedule(self.steps or default.steps, batch, rate)

    def split(self) -> tuple[list[Recording], list[Recording]]:
        """Recordings to train on, and recordings of other sources to score on."""
        recordings = reviewed(self.recordings)
        sources = len({recording.source for recording in recordings})
        held_out, *rest = folds(recordings, max(min(sources, 5), sources // 10, 2), self.seed)
        return list(itertools.chain(*rest)), held_out[:: len(held_out) // _MOST_HELD_OUT + 1]

    def checkpoint(self, mode: str, training: Sequence[Recording]) -> Path:
        """Named after all that decides the result, so that another training never resumes from it."""
        start = self.start and file_sha256(self.start)
        data = [(one.name, one.frames, one.events()) for one in training]
        recipe = (start, self.schedule, self.frozen_layers, self.seed, data)
        return self.out.with_suffix(f".{mode}-{text_sha256(*recipe)[:8]}.checkpoint")

    def train_network(self, mode: str, training: Sequence[Recording]) -> Network:
        torch.manual_seed(self.seed)
        network = load_networks(self.start)[mode] if self.start else Network(WIDTHS[mode], normalised=True)
        usable = [one for one in training if mode == "blind" or one.reference]
        if not usable or mode not in self.modes:
            return network
        network = network.renewed() if self.start else network
        network.freeze(self.frozen_layers)
        excerpts = Excerpts([*usable, *self.rehearsal], mode == "guided", self.seed)
        checkpoint, device = self.checkpoint(mode, training), torch.device(self.device)
        return fit(
            network,
            excerpts,
            self.schedule,
            device,
            checkpoint,
            lambda text: self.progress(f"{mode}: {text}"),
        )

    def _scores(self, held_out: Sequence[Recording]) -> list[str]:
        paths = [self.out, self.start] if self.start else [self.out]
        models = [NetworkDetector(str(path), file_sha256(path), load_networks(path)) for path in paths]
        rows = []
        for words, use_reference in (("with their references", True), ("with no reference", False)):
            found = [
                model.merged.mcc for model in evaluate(held_out, models, use_reference=use_reference).models
            ]
            shown = ["undefined" if mcc is None else f"{mcc:.3f}" for mcc in found]
            rows.append(f"| Held-out MCC {words} | {'; before: '.join(shown)} |")
        return rows
