"""From a recording to events."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from hearing_aid.audio import Sound
from hearing_aid.events import EARS, FRAME_S, KINDS, Ear, Event, tidy, to_events
from hearing_aid_models.detector.description import describe, joined
from hearing_aid_models.detector.features import features_of
from hearing_aid_models.detector.network import Network
from hearing_aid_models.detector.stretches import Stretch, other_ears, stretches
from hearing_aid_models.detector.tones import FineSpectra, high_howl_frames, tone_frames

_SHORTEST_FOR_TONES_S = 2.0


@dataclass(frozen=True)
class NetworkDetector:
    name: str
    sha256: str
    networks: dict[str, Network]

    def detect(self, recording: Sound, reference: Sound | None) -> list[Event]:
        return joined(
            event for stretch in stretches(recording, reference) for event in self.events_in(stretch)
        )

    def events_in(self, stretch: Stretch) -> Iterator[Event]:
        """The events in a stretch's own frames, in the recording's time. `joined` makes them whole."""
        network = self.networks["blind" if stretch.played is None else "guided"]
        played = other_ears(stretch.heard) if stretch.played is None else stretch.played
        ears: tuple[Ear | None, ...] = EARS if len(stretch.heard) > 1 else (None,)
        tones = _steady_tones(stretch, ears_differ=bool(played.any()))
        for ear, heard, expected, ear_tones in zip(ears, stretch.heard, played, tones, strict=True):
            features = features_of(heard, expected)
            with torch.inference_mode():
                probabilities = network(torch.from_numpy(features.planes)[None])[0].sigmoid().numpy()
            howl = probabilities[:, KINDS.index("howl")]
            for mask in [
                high_howl_frames(heard, expected),
                *(tone_frames(heard, *tone) for tone in ear_tones),
            ]:
                howl[mask] = 1
            for kind, probability in zip(KINDS, probabilities.T, strict=True):
                mask = np.zeros(len(probability), dtype=bool)
                mask[stretch.own] = tidy(probability > 0.5)[stretch.own]
                for event in to_events(mask, kind, ear):
                    yield describe(event, probability, heard, features).shifted(stretch.first_frame * FRAME_S)


def _steady_tones(stretch: Stretch, ears_differ: bool) -> list[list[tuple[float, float]]]:
    """Per ear, frequency and power of the steady tones that the programme does not explain."""
    start_s, end_s = (
        (stretch.first_frame + edge) * FRAME_S for edge in (stretch.own.start, stretch.own.stop)
    )
    if end_s - start_s < _SHORTEST_FOR_TONES_S:
        return [[] for _ in stretch.heard]
    heard = FineSpectra(stretch.recording, start_s, end_s)
    unexplained = []
    for ear in range(len(stretch.heard)):
        tones = heard.steady_tones(ear)
        if tones and stretch.reference is not None:
            lag_s = stretch.lags[ear][0] * FRAME_S
            played = FineSpectra(stretch.reference, start_s - lag_s, end_s - lag_s)
            channels = range(stretch.reference.channels)
            tones = [tone for tone in tones if not any(played.holds(i, tone[0], tone[2]) for i in channels)]
        elif len(tones) > 1:
            # With no reference, several steady tones are taken for a chord, unless only this ear has them.
            tones = [tone for tone in tones if ears_differ and not heard.holds(1 - ear, tone[0], tone[2])]
        unexplained.append([tone[:2] for tone in tones])
    return unexplained
