"""Direct learning of the volume that a wearer prefers, after Zhou, Othman, Dajani and Aboulnasr.

The simulated wearer picks the flat gain, from 0 to 100 dB, that maximises the SII of the speech in its noise.

Zhou's task has the 12 longest clips, cut or looped to 30 s, at 65 dB SPL in white noise at -10 to 15 dB SNR,
for the audiogram N7. It draws 200 training and 100 test files from 312, 100 times. The same speech is on both
sides of that split.

The wide task has excerpts of 3 to 8 s at 50 to 85 dB SPL, in recorded noise at -10 to 30 dB SNR, for all ten
audiograms. It is split by speaker and noise, and training sounds are varied in speed and spectrum. The output
may not pass a comfort limit: 85 dB SPL plus 0.4 times the mean loss at 500, 1000 and 2000 Hz.

Each learner is a perceptron with one hidden layer of 14 units (ours has 48). It keeps the weights that do
best on 15% of its training cases. All get the same sounds and the audiogram's ten thresholds. Their features:

- CSII: Zhou's 18, one for each third octave. They need the clean speech.
- CSII after NAL-RP gain: the same, of the aided sound. Without the aid, a profound loss hears nothing at
  65 dB SPL, and the features are constant.
- Conventional: the 18 after Büchler, which do not depend on the level. The control adds the level.
- Ours: the level and, for each third octave, its 2 to 8 Hz modulation, its share and three percentiles.

Zhou et al. give the task, the network's size, the CSII features and the names of the conventional ones.
Büchler's definitions are from memory, since his thesis was not available. The wearer, the comfort limit, N7
as the profound loss, the CSII's regions without band importance, and training by AdamW are our choices.

To rebuild the shipped weights, run the command in volume.safetensors.md, copy both files
volume-results/volume.safetensors* into this folder, and make the demo's baselines again.
"""
