import pytest

from hearing_aid.project.rigs import AidSetup
from hearing_aid.rigs.rig import open_rig
from support.instant_card import InstantCard
from support.rig_takes import N3
from support.virtual_card import VirtualCard


@pytest.fixture(scope="module")
def card(worker_id):
    """Two workers have a card each. More of them take turns."""
    with VirtualCard("rig1" if worker_id == "gw1" else "rig0") as card:
        yield card


@pytest.fixture(scope="module")
def card_rig(card, tmp_path_factory):
    """The virtual card as an open rig. It reopens its stream after a failure."""
    root = tmp_path_factory.mktemp("rig")
    card.write_calibration(root)
    with open_rig("bench", card.settings(), AidSetup(firmware="2.0"), N3, root) as rig:
        yield rig


@pytest.fixture
def instant(monkeypatch):
    return InstantCard().plugged_in(monkeypatch)
