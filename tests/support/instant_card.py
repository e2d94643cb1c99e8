"""The virtual card without JACK."""

import numpy as np

from hearing_aid.rigs.card import Capture, Card
from support.fake_aid import FakeRig
from support.virtual_card import DEFAULTS, PERIOD, RATE_HZ, VirtualCard


class InstantCard(VirtualCard):
    """The virtual card's bench without JACK, for logic that need not wait for real time."""

    def __init__(self, kind=FakeRig):
        super().__init__("none")
        self.bench = kind(RATE_HZ)
        self.peaks = []
        self.set()

    @property
    def state(self):
        return self.bench.state

    def _write(self, state):
        assert state.keys() - {"serial"} == DEFAULTS.keys()
        self.bench.update(state)

    def change(self, **changes):
        self._write(self.state | changes)

    def exchange(self, settings, loudspeaker, loopback):
        self.peaks.append(np.abs(loudspeaker).max())
        played = np.stack([loudspeaker, loudspeaker if loopback is None else loopback])
        played = np.pad(played, ((0, 0), (0, -len(loudspeaker) % PERIOD + 2 * PERIOD)))
        blocks = [self.bench.process(*block) for block in np.split(played, played.shape[1] // PERIOD, axis=1)]
        recorded = np.vstack(blocks)[: len(loudspeaker)].astype(np.float32)
        return Capture({role: recorded[:, channel - 1] for role, channel in settings.inputs.items()}, False)

    def plugged_in(self, monkeypatch):
        def exchange(card, loudspeaker, loopback=None, alongside=()):
            return self.exchange(card.settings, loudspeaker, loopback)

        monkeypatch.setattr(Card, "exchange", exchange)
        return self
