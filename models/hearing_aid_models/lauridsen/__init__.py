"""The artefact classifier of Lauridsen 2020, kept to compare our own with.

It reads log power spectra of both ears at 20 kHz (Hann 256, hop 128), over 15 frames and with no reference.
PCA whitens 3,870 dimensions to 387. There are 1,024 hidden units, four classes, and a median filter of 9
frames. Training uses SGD with median-frequency class weights, and keeps the epoch with the least validation
loss. That is the first epoch, and docs/figures/lauridsen.md says why.

We depart from his report in these ways:

- Initial weights have a standard deviation of 0.01 in the first layer, and then 1 / sqrt(3 * inputs). With
  his variance of 1, the network generalises far worse.
- For speed, batches have 32 to 2,048 examples (256 in the study) and not 32, with his step of 0.01 for each
  example and a momentum of 0.9. The stray factor in his equation 3.12 is left out.
- Training does not run all 150 epochs. It ends after 10 without a gain (4 in the study), or after about
  100,000 steps.
- PCA is a randomised SVD of up to 400,000 frames (50,000 on a CPU, 12,000 in the study).
- Frames are sampled evenly if they exceed 1.5 GB, or half of a GPU's free memory.
- The split is by source and not by file, since files that share a programme would leak. A tenth of the data
  decides when the shipped network's training stops.
- The biases of howl and alpha are moved to the best MCC on the validation frames, except in the study.
- Class weights use the median over the classes that occur, since a folder may lack one.
- The correlation with the reference replaces the reference's spectra. His text does not say if they stay.
- There are 129 bins; he gives both 128 and 129. A mono recording stands for both ears.
- F1 is the harmonic mean, as in his formula. His text calls it geometric.
"""
