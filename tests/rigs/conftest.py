import numpy as np
import pytest

from hearing_aid.project.rigs import AidSetup
from hearing_aid.rigs.card import Capture, Card
from hearing_aid.rigs.rig import open_rig
from support.fake_aid import FakeRig
from support.rig_takes import N3
from support.virtual_card import DEFAULTS, PERIOD, RATE_HZ, VirtualCard


@pytest.fixture(scope="module")
def card():
    with VirtualCard("rig0") as card:
        yield card


@pytest.fixture(scope="module")
def card_rig(card, tmp_path_factory):
    """The virtual card as an open rig. It reopens its stream after a failure."""
    root = tmp_path_factory.mktemp("rig")
    card.write_calibration(root)
    with open_rig("bench", card.settings(), AidSetup(firmware="2.0"), N3, root) as rig:
        yield rig


class InstantCard(VirtualCard):
    """The virtual card's bench without JACK, for logic that need not wait for real time."""

    def __init__(self):
        super().__init__("none")
        self.bench = FakeRig(RATE_HZ)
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


@pytest.fixture
def instant(monkeypatch):
    instant = InstantCard()

    def exchange(card, loudspeaker, loopback=None, alongside=()):
        return instant.exchange(card.settings, loudspeaker, loopback)

    monkeypatch.setattr(Card, "exchange", exchange)
    return instant
