"""Labelled takes from the simulator, varied widely: the detector generalises only as far as they do.

- Aids: ten audiograms with random trims, 1 to 16 compressor bands, ratios of 1 to 3, delays of 3 to 20 ms,
  cancellers from off to fast, shifts to 45 Hz, 16 to 24 kHz.
- Patterns: in 4 aids of 10: every family but `jittered`, periods of 7.5 to 56 ms, depths of 8 to 70 dB,
  boosts to 4 dB, bands of 140 to 1100 Hz. A tenth of those aids have a steady cut instead. Three in ten
  modulate long before the loop rings, and briefly.
- Loops: from always stable to howling for the whole take; a fifth ring over a broad band; both ears sometimes
  share a path. Most obstacles also shade the ear.
- Other devices: a sixth of the takes have a plain amplifier that runs away, pulses, bursts, holds a faint
  tone or builds up in a hall. Its howl is labelled from 150 Hz up. A seventh have only a microphone, in
  rooms that are as noisy. In a few, a microphone passes its loudspeaker, and the howl swells and fades.
- A third of the aids are in a test box, with no room and no foreign sound. A third of those have too eager
  a canceller, which rings or diverges.
- Rooms and rigs: none, or up to 3.5 s of reverberation with echoes; distorting loudspeakers, clock drift,
  overload, a lossy codec.
- Foreign sound: in 3 takes of 10: a recorded or synthetic talker, another source, a machine or handling noise
  that the reference lacks, from 18 dB under the programme to 20 dB over it. No pure tone but a voice.
- Sounds: the sources, transposed, recoloured, band-limited, paused and mixed; synthetic voices; sweeps and
  tones; whistles, trills, chirps, rattles and pumps that pass for artefacts.
"""
