"""From a recording to events."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from hearing_aid.analysis.stretches import Stretch, other_ears, stretches
from hearing_aid.audio import Sound
from hearing_aid.audio.events import EARS, FRAME_S, KINDS, Ear, Event, Kind, joined, tidy, to_events
from hearing_aid_models.detector.description import describe, describe_high
from hearing_aid_models.detector.features import Features
from hearing_aid_models.detector.inputs import inputs_of
from hearing_aid_models.detector.network import Network
from hearing_aid_models.detector.saturation import saturated_frames
from hearing_aid_models.detector.tones import high_howls, steady_howls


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
        """Yield the events in a stretch's own frames, in the recording's time. `joined` makes them whole."""
        certain = steady_howls(stretch) | saturated_frames(stretch)
        above_band = {index: found for index, *found in high_howls(stretch)}
        offset_s = stretch.first_frame * FRAME_S
        network = self.networks["blind" if stretch.played is None else "guided"]
        all_features, logits = answers(network, stretch)
        for index, (heard, features) in enumerate(zip(stretch.heard, all_features, strict=True)):
            ear = EARS[index] if len(stretch.heard) > 1 else None
            probabilities = torch.from_numpy(logits[index]).sigmoid().numpy()
            probabilities[certain[index], KINDS.index("howl")] = 1
            for kind, probability in zip(KINDS, probabilities.T, strict=True):
                for event in _own_events(tidy(probability > 0.5), stretch, kind, ear):
                    yield describe(event, probability, heard, features).shifted(offset_s)
            if index in above_band:
                unexplained, mask = above_band[index]
                for event in _own_events(mask, stretch, "howl", ear):
                    yield describe_high(event, unexplained, features).shifted(offset_s)


@torch.inference_mode()
def answers(network: Network, stretch: Stretch) -> tuple[list[Features], np.ndarray]:
    """Return each ear's features, and the logits, shaped (ears, frames, KINDS)."""
    others = other_ears(stretch.heard)
    played = others if stretch.played is None else stretch.played
    features, inputs = inputs_of(stretch.heard, played, paired=bool(others[:, ::16].any()))
    return features, network(inputs).numpy()


def _own_events(mask: np.ndarray, stretch: Stretch, kind: Kind, ear: Ear | None) -> list[Event]:
    own = np.zeros_like(mask)
    own[stretch.own] = mask[stretch.own]
    return to_events(own, kind, ear)
