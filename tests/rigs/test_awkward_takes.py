"""Validity with other people's aids and test signals, and who is blamed for a fault in an aid's output."""

from dataclasses import replace

import numpy as np
import pytest
import soxr
from scipy import signal

from hearing_aid.analysis.aligned import align_take
from hearing_aid.audio import Audio, pascal
from hearing_aid.records.action import Action, DoneAction
from support.awkward import AIDS, PROGRAMMES, RATE_HZ, PlainAid, card_take, programme
from support.rig_takes import N3, bursts, codes, ears_alone, problems, with_card

SOUND = bursts(2)
TONE = Audio(np.sin(2 * np.pi * 1000 * np.arange(2 * RATE_HZ) / RATE_HZ), RATE_HZ).at_level(70)


def take_of(change=lambda out, _: out, sound=SOUND, aid=AIDS["linear"], **options):
    return card_take(sound, aid, np.random.default_rng(0), change, **options)


def rigs(take):
    """Return the take with both witnesses, with a loopback, as simulated, and with no witness."""
    loopback = replace(take, witnesses=replace(take.witnesses, microphone=None))
    return take, loopback, with_card(ears_alone(take), False), ears_alone(take)


def verdicts(take):
    return [{(one.code, one.gate) for one in problems(rig)} for rig in rigs(take)]


def during(start_s, end_s, alter):
    def change(out, _):
        part = slice(round(start_s * RATE_HZ), round(end_s * RATE_HZ))
        out[part] = alter(out[part])
        return out

    return change


def muted(start_s, end_s):
    return during(start_s, end_s, lambda part: 0)


def later_from(at_s, by_s):
    at, by = round(at_s * RATE_HZ), round(by_s * RATE_HZ)
    return lambda out, _: np.r_[out[:at], out[at - by : -by]]


def asked(take, at_s, **what):
    return replace(
        take, actions=(DoneAction(action=Action(at_s=at_s, **what), done_s=at_s, answered_s=at_s),)
    )


@pytest.mark.parametrize("seed", range(3 * len(PROGRAMMES)))
def test_any_programme_through_any_healthy_aid_is_valid(seed):
    rng = np.random.default_rng(seed)
    sound = programme(PROGRAMMES[seed % len(PROGRAMMES)], rng, 2)
    take = card_take(sound, [*AIDS.values()][seed % len(AIDS)], rng)
    assert problems(take) == problems(ears_alone(take)) == []


@pytest.mark.parametrize("kind", PROGRAMMES)
def test_no_programme_hides_a_dead_aid_or_a_lost_block(kind):
    rng = np.random.default_rng(1)
    sound = programme(kind, rng, 1.5)
    dead = card_take(sound, PlainAid(gain_db=-90, leak_db=-6), rng, ears=["left"])
    assert all(found and {gate for _, gate in found} == {None} for found in verdicts(dead))
    take = ears_alone(card_take(sound, AIDS["linear"], rng, ears=["left"]))
    short = np.delete(take.recording.samples, slice(60_000, 60_256), axis=0)
    assert codes(replace(take, recording=Audio(short, RATE_HZ))) == ["dropout"]


def noise(level_db_spl):
    return lambda part: part + np.random.default_rng(1).normal(0, pascal(level_db_spl), len(part))


MEASURED = {
    "a burst of 125 dB": during(1.2, 1.4, noise(125)),
    "a click before the marker": during(0.2, 0.201, noise(110)),
    "20 ms muted": muted(1.2, 1.22),
    "300 ms muted": muted(1.2, 1.5),
    "a repeated block": during(1.2, 1.24, lambda part: np.resize(part[:256], len(part))),
    "overflow": lambda out, _: (out + 0.5) % 1 - 0.5,
    "hum": lambda out, _: out + pascal(80) * np.sin(2 * np.pi * 100 * np.arange(len(out)) / RATE_HZ),
}


@pytest.mark.parametrize("sound", [SOUND, TONE], ids=["noise", "tone"])
@pytest.mark.parametrize("change", MEASURED.values(), ids=MEASURED)
def test_a_fault_in_the_output_is_left_to_the_gates(change, sound):
    assert verdicts(take_of(change, sound, ears=["left"]))[:3] == [set()] * 3


@pytest.mark.parametrize(
    ("change", "cleared", "unwitnessed"),
    [
        (later_from(1.5, 0.004), "delay-jumped", "dropout"),
        (muted(1.2, 1.9), "aid-stopped", "aid-stopped"),
        (during(1.2, 1.25, noise(140)), "garbled", "clipped"),
    ],
)
def test_what_cannot_be_measured_fails_the_sound_gate_where_the_rig_is_cleared(change, cleared, unwitnessed):
    take = take_of(change)
    both, loopback, _, alone = verdicts(take)
    assert (both, loopback, alone) == ({(cleared, "sound")}, {(cleared, "sound")}, {(unwitnessed, None)})
    assert {(one.cause, one.proven_rig_fault) for one in problems(take)} == {("firmware", False)}


def test_an_aid_that_only_roars_is_blamed_only_if_the_loudspeaker_is_cleared():
    take = take_of(during(0, 9, noise(120)), aid=PlainAid(gain_db=-90), ears=["right"])
    failed, invalid = {("garbled", "sound")}, {("wrong-stimulus", None)}
    assert verdicts(take) == [failed, invalid, failed, invalid]


@pytest.mark.parametrize("sound", [SOUND, TONE], ids=["noise", "tone"])
def test_an_aid_that_never_comes_back_may_have_a_dead_battery_unless_it_is_simulated(sound):
    invalid = {("aid-stopped", None)}
    assert verdicts(take_of(muted(1.5, 9), sound)) == [invalid, invalid, {("aid-stopped", "sound")}, invalid]


def test_a_burst_that_reaches_the_microphone_wins_the_aid_no_second_try():
    take = take_of(during(1.2, 1.4, noise(125)), ears=["left"])
    heard = take.witnesses.microphone.samples + take.recording.samples * 200 * 10 ** (-45 / 20)
    radiating = replace(take.witnesses, microphone=Audio(heard, RATE_HZ))
    assert problems(replace(take, witnesses=radiating)) == []
    assert codes(replace(take_of(ears=["left"]), witnesses=radiating)) == ["room-noise"]


@pytest.mark.parametrize(
    ("change", "action", "valid"),
    [
        (muted(1.2, 2), {"restart": True}, True),
        (muted(1.2, 9), {"restart": True}, False),
        (muted(1.95, 2.65), {"restart": True}, False),
        (muted(1.2, 9), {"volume_db": -60}, True),
        (muted(1.2, 9), {"volume_db": 6}, False),
        (muted(0.2, 0.9), {"volume_db": -60}, False),
        (during(1.2, 9, lambda part: 10 * part), {"volume_db": 20}, True),
        (later_from(1.2, 0.005), {"program": 2}, True),
        (later_from(1.2, 0.005), {"volume_db": -6}, False),
    ],
)
def test_an_action_excuses_what_it_can_cause_and_no_more(change, action, valid):
    take = asked(take_of(change, ears=["left"]), 1.1, **action)
    assert [not found for found in verdicts(take)] == [valid] * 4


def test_a_flat_aid_is_no_wire_if_a_witness_shows_its_delay():
    take = take_of(aid=PlainAid(bass_cut=0, delay_ms=0.1, rate_hz=RATE_HZ, leak_db=-60), ears=["left"])
    wire = Audio(take.witnesses.loopback.samples, RATE_HZ)
    late = Audio(np.roll(wire.samples, 8), RATE_HZ)
    assert verdicts(replace(take, recording=late)) == [set(), set(), set(), {("wired-through", None)}]
    assert codes(replace(take, recording=wire)) == ["wired-through"]


def test_a_long_looped_take_with_drift_is_aligned_to_its_end():
    loop = Audio(np.tile(bursts(1).samples, (90, 1)), 20_000)
    take = ears_alone(take_of(sound=loop, ears=["left"]))
    drifting = replace(take, recording=Audio(soxr.resample(take.recording.samples, 1, 1.00025), RATE_HZ))
    before, after = (align_take(one, N3).alignments["left"] for one in (take, drifting))
    assert after.drift_ppm == pytest.approx(250, abs=3)
    assert after.lag_s == pytest.approx(before.lag_s, abs=0.002) and 0 < before.lag_s < 0.25
    assert problems(drifting) == []


def test_a_tone_that_is_cancelled_is_no_stop_but_one_that_takes_the_hiss_with_it_is():
    def cancel(part):
        return part - signal.sosfiltfilt(
            signal.butter(2, [900, 1100], "band", fs=RATE_HZ, output="sos"), part
        )

    assert codes(take_of(during(1.2, 2, cancel), TONE, ears=["left"])) == []
    assert codes(take_of(muted(1.2, 2), TONE, ears=["left"])) == ["aid-stopped"]


@pytest.mark.parametrize("aid", AIDS.values(), ids=AIDS)
def test_no_aid_hides_a_turned_amplifier_or_a_noisy_room(aid):
    take = take_of(aid=aid, ears=["left"])
    ear, microphone = take.recording.samples, take.witnesses.microphone.samples
    knock = during(1.2, 1.3, noise(85))(np.zeros(len(ear)), "left")[:, None]
    amplified = aid.amplified(knock[:, 0], np.random.default_rng(0))[:, None] / 200

    def seen(ear, microphone):
        witnesses = replace(take.witnesses, microphone=Audio(microphone, RATE_HZ))
        return codes(replace(take, recording=Audio(ear, RATE_HZ), witnesses=witnesses))

    assert "wrong-level" in seen(ear / 3, microphone / 3)
    assert "room-noise" in seen(ear + amplified, microphone + knock)


@pytest.mark.parametrize("lost_s", [0.55, 0.62, 0.75, 0.9])
def test_a_recording_that_ends_before_the_last_marker_does_is_cut(lost_s):
    take = ears_alone(take_of(sound=bursts(0.8)))
    kept = Audio(take.recording.samples[: -round(lost_s * RATE_HZ)], RATE_HZ)
    assert codes(replace(take, recording=kept)) == ["cut"]


def test_with_no_witness_a_suppressed_tone_is_this_stimulus_and_noise_in_its_place_is_not():
    pulses = Audio(TONE.samples[:, 0] * (np.arange(TONE.length) % RATE_HZ < RATE_HZ / 2), RATE_HZ)
    take = ears_alone(take_of(sound=Audio(pulses.samples / 30, RATE_HZ), ears=["left"]))
    tonal = ears_alone(take_of(sound=pulses, ears=["left"]))
    assert codes(replace(take, stimulus=tonal.stimulus)) == []
    noisy = ears_alone(take_of(sound=SOUND.resampled(RATE_HZ), ears=["left"]))
    assert codes(replace(noisy, stimulus=tonal.stimulus)) == ["wrong-stimulus"]


def test_a_loud_loop_that_leaks_past_a_slow_aid_is_no_slip():
    rng = np.random.default_rng([2, 162])
    assert verdicts(card_take(programme("loop", rng), AIDS["30 ms, open"], rng)) == [set()] * 4
