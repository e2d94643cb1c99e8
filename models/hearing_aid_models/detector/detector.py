"""From a recording to events."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from hearing_aid.analysis.stretches import Stretch, stretches
from hearing_aid.audio import Sound
from hearing_aid.audio.events import EARS, FRAME_S, KINDS, Ear, Event, Kind, joined, tidy, to_events
from hearing_aid_models.detector.description import describe, describe_high
from hearing_aid_models.detector.features import Features, features_of
from hearing_aid_models.detector.network import Network, howl_margin
from hearing_aid_models.detector.sureness import sureness
from hearing_aid_models.detector.tones import high_howls, steady_howls

# Rattles and echoes flicker a little like alpha; true alpha is seldom in doubt.
_LEAST_CONFIDENCE = {"howl": 0.0, "alpha": 0.7}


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
        steady = steady_howls(stretch)
        above_band = {index: found for index, *found in high_howls(stretch)}
        offset_s = stretch.first_frame * FRAME_S
        network = self.networks["blind" if stretch.played is None else "guided"]
        all_features, logits = answers(network, stretch)
        if sureness(logits[..., KINDS.index("alpha")]) < network.least_sureness:
            logits[..., KINDS.index("alpha")] = -np.inf
        for index, (heard, features) in enumerate(zip(stretch.heard, all_features, strict=True)):
            ear = EARS[index] if len(stretch.heard) > 1 else None
            probabilities = torch.from_numpy(logits[index]).sigmoid().numpy()
            probabilities[steady[index], KINDS.index("howl")] = 1
            for kind, probability in zip(KINDS, probabilities.T, strict=True):
                for event in _own_events(tidy(probability > 0.5), stretch, kind, ear):
                    described = describe(event, probability, heard, features)
                    if (described.confidence or 0) > _LEAST_CONFIDENCE[kind]:
                        yield described.shifted(offset_s)
            if index in above_band:
                unexplained, mask = above_band[index]
                for event in _own_events(mask, stretch, "howl", ear):
                    yield describe_high(event, unexplained, features).shifted(offset_s)


@torch.inference_mode()
def answers(network: Network, stretch: Stretch) -> tuple[list[Features], np.ndarray]:
    """Each ear's features, and the logits, shaped (ears, frames, KINDS)."""
    features = [features_of(*ear) for ear in zip(stretch.heard, stretch.yardstick, strict=True)]
    planes = [torch.from_numpy(ear.planes)[None] for ear in features]
    logits = torch.cat([network(ear) for ear in planes])
    if stretch.played is not None or stretch.paired:
        margin, howl = torch.cat([howl_margin(ear) for ear in planes]), logits[..., KINDS.index("howl")]
        # A tone far over the prediction is howl, however unlike those that the network knows.
        howl += 2 * (margin - 2).clamp(min=0)
        if stretch.played is not None:
            # On an unfamiliar aid the network is unsure of faint howls, and the definition decides. It may
            # not outvote a firm no, since a room's tail also exceeds the prediction.
            howl += (4 * margin + 0.5).clamp(-4.8, 0.75)
    return features, logits.numpy()


def _own_events(mask: np.ndarray, stretch: Stretch, kind: Kind, ear: Ear | None) -> list[Event]:
    own = np.zeros_like(mask)
    own[stretch.own] = mask[stretch.own]
    return to_events(own, kind, ear)
