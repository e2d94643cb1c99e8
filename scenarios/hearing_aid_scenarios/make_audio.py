"""Makes the audio of the built-in scenarios again.

    pip install piper-tts huggingface_hub
    python -m hearing_aid_scenarios.make_audio

Piper draws noise that takes no seed, so speech comes out a little different each time. New audio needs new
baselines, the demo's and those of every lab that plays it.
"""

from collections.abc import Iterator

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

from hearing_aid_scenarios import BUILT_IN
from hearing_aid_scenarios.synthesis import NOISE_S, RATE_HZ, SOUNDS

SPEECH_RATE_HZ = 22_050
VOICES = {
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
SENTENCES = {
    "ljspeech": (
        "She said the six o'clock ferry leaves just after sunset.",
        "Please fetch a jug of fresh water and some thick slices of bread.",
        "The children watched the geese fly south across the marsh.",
        "My brother usually measures each shelf twice before he cuts it.",
    ),
    "john": (
        "Shall we meet outside the station at half past seven this Thursday?",
        "A sharp wind shook the last few apples from the branches.",
        "The kitchen smells of cinnamon, ginger and strong black coffee.",
        "Nobody noticed that the church clock was five minutes slow.",
    ),
    "cori": (
        "Your parcel should arrive on Saturday, if the roads stay clear.",
        "We chose the path by the shore, although it was much longer.",
        "Could you switch off the oven and choose a dish for the fish?",
        "The choir sings in the village hall every second Tuesday.",
    ),
}


def speech() -> Iterator[tuple[str, np.ndarray]]:
    for speaker, model in VOICES.items():
        voice = PiperVoice.load(
            *(hf_hub_download("rhasspy/piper-voices", model + end) for end in ("", ".json"))
        )
        for number, sentence in enumerate(SENTENCES[speaker], 1):
            chunks = [chunk.audio_float_array for chunk in voice.synthesize(sentence)]
            yield f"speech-{speaker}-{number}", np.concatenate(chunks)


def babble(rng: np.random.Generator, sentences: list[np.ndarray]) -> np.ndarray:
    """Sixteen talkers. Each speaks at a speed of its own, which also makes it a voice of its own."""
    length = round(NOISE_S * RATE_HZ)
    crowd = np.zeros(length)
    for _ in range(16):
        talk = np.concatenate([sentences[index] for index in rng.permutation(len(sentences))[:5]])
        talk = soxr.resample(talk, SPEECH_RATE_HZ * rng.uniform(0.85, 1.15), RATE_HZ)
        crowd += np.resize(np.roll(talk, rng.integers(len(talk))), length) / talk.std()
    return crowd


def write(name: str, samples: np.ndarray, rate_hz: int) -> None:
    fade = np.clip(np.arange(len(samples)) / (0.01 * rate_hz), 0, 1)
    scaled = 0.7 * samples / np.abs(samples).max() * fade * fade[::-1]
    soundfile.write(BUILT_IN / "audio" / f"{name}.flac", scaled, rate_hz, "PCM_16")


def main() -> None:
    for seed, sound in enumerate(SOUNDS):
        write(sound.__name__, sound(np.random.default_rng(seed)), RATE_HZ)
    sentences = dict(speech())
    for name, samples in sentences.items():
        write(name, samples, SPEECH_RATE_HZ)
    # The scenarios play each speaker's first sentence, which must not turn up in its own background.
    others = [samples for name, samples in sentences.items() if not name.endswith("-1")]
    write("babble", babble(np.random.default_rng(0), others), RATE_HZ)


if __name__ == "__main__":
    main()
