"""How much of the speech reaches a listener: the SII from spectra, the CSII from sound.

Neither ANSI S3.5-1997 nor the body of Kates and Arehart (2005) was available. The definitions come from:

- SII steps and band tables: Google's `speech_intelligibility_index` and the R package `SII`.
- Bisgaard's audiograms: two transcriptions in research code.
- The CSII's Hamming segments, coherence, ro-ex filters, signal-to-distortion ratio and weights of I3:
  Zhou et al., and Chen and Loizou's code.
- Segments of 16 ms, regions at -30, -10 and 0 dB of the clean speech, and the logistic of I3: public
  implementations.
- The CSII's 21 critical bands: memory, unchecked.

Three choices are ours. Each region is moved by the distance of its clean speech from the long-term level,
before thresholds and masking apply. A region of under 16 segments takes the segments of all three, because
a few segments can be coherent by chance. Delay, frequency shift and clock drift are taken out.
"""

from hearing_aid.intelligibility.audibility import sii
from hearing_aid.intelligibility.coherence import Csii, csii, i3

__all__ = ["Csii", "csii", "i3", "sii"]
