import signal
import time

from hearing_aid.records.folder import read_take, read_take_records
from support.lab import CONFIG, Lab
from support.virtual_card import PERIOD, RATE_HZ


def test_ctrl_c_silences_the_card_and_leaves_the_finished_takes_readable(card, tmp_path):
    lab = Lab.create(tmp_path)
    lab.write(
        "hearing-aid.toml", CONFIG.replace("repeats = 2", "repeats = 50") + card.rig_toml(keys='room = "own"')
    )
    lab.edit("[aids.good]", '[aids.good]\nfirmware = "2.0"')
    card.write_calibration(tmp_path)
    # A shell's background job ignores Ctrl-C, and the run would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    run = lab.start("-k", "hiss")
    while not read_take_records(run.folder, "hiss"):
        assert run.poll() is None, run.finish().text
        time.sleep(0.05)
    before = card.blocks_sounded
    while card.blocks_sounded == before:
        time.sleep(0.01)
    run.send_signal(signal.SIGINT)
    before = card.blocks_sounded
    result = run.finish()
    assert (card.blocks_sounded - before) * PERIOD < RATE_HZ
    assert (result.code, result.run.verdict) == (2, "incomplete")
    for record in read_take_records(run.folder, "hiss"):
        assert read_take(run.folder, record).recording.duration_s == record.duration_s > 2
