"""The classifier. It judges each ear in blocks of four frames, and answers for each frame."""

import itertools
from collections.abc import Sequence

import torch
from torch import nn
from torch.nn.utils import parametrize
from torch.nn.utils.fusion import fuse_conv_bn_eval

from hearing_aid.analysis.stretches import BLOCK_FRAMES, STRETCH_BINS
from hearing_aid.audio.events import KINDS
from hearing_aid_models.detector.features import PLANES
from hearing_aid_models.detector.inputs import Inputs
from hearing_aid_models.detector.peaks import CUES, PEAKS
from hearing_aid_models.detector.rhythm import HOP_FRAMES, RHYTHM_CUES

_HOP_BLOCKS = 2
"""The spectral layers cost the most, and lose next to nothing by looking at every second block."""
_DILATIONS = (1, 2, 4, 8, 1)
_LATE_DILATIONS = (1, 16, 2)
_PEAK_CHANNELS = 64
_CONTEXT_HOP_BLOCKS = 16
_CONTEXT_HOPS = 9  # 3.7 s


class _Layer(nn.Module):
    """Convolution and ReLU, with a shortcut where the shape stays."""

    def __init__(self, convolution: nn.Conv2d, normalised: bool) -> None:
        super().__init__()
        self.convolution = convolution
        self.norm = nn.BatchNorm2d(convolution.out_channels) if normalised else None

    def forward(self, before: torch.Tensor) -> torch.Tensor:
        after = self.convolution(before)
        if self.norm is not None:
            after = self.norm(after)
        if after.shape == before.shape:
            after += before
        return after.relu_()


class _EvenedPlanes(nn.Module):
    """Weights for planes of a like spread and little overlap, which learn sooner, turned into plain ones."""

    def forward(self, weight: torch.Tensor) -> torch.Tensor:
        level, under_peak, flicker, excess = weight.unbind(dim=1)
        return torch.stack([level / 4, under_peak / 4, flicker, excess - flicker], dim=1)


class _Context(nn.Module):
    """Adds the mean and the extremes of the seconds around each block.

    A faint peak means more where nothing foreign is heard, and faint stripes more where strong ones are near.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(2 * channels, channels, 1)

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        hop, hops, reach = (1, _CONTEXT_HOP_BLOCKS), (1, _CONTEXT_HOPS), (0, _CONTEXT_HOPS // 2)
        means = nn.functional.avg_pool2d(hidden, hop, ceil_mode=True)
        mean = nn.functional.avg_pool2d(means, hops, 1, reach, count_include_pad=False)
        context = self.convolution(torch.cat([mean, nn.functional.max_pool2d(means, hops, 1, reach)], dim=1))
        return hidden + nn.functional.interpolate(context, hidden.shape[2:], mode="bilinear")


def _over_time(channels: int, dilations: Sequence[int], normalised: bool) -> list[_Layer]:
    # With time as the last axis these run twice as fast, and faster than Conv1d.
    return [_Layer(nn.Conv2d(channels, channels, (1, 3), 1, (0, n), (1, n)), normalised) for n in dilations]


class Network(nn.Module):
    """Convolutions over time and frequency, pooling over frequency, then dilated convolutions over time.

    `widths` has the channels of each spectral layer, where each rise halves the frequency axis, and last
    those of the temporal layers. The rhythm joins after the first rise, and the peaks after the pooling.
    Training from scratch needs `normalised`, which `fold` takes out again.
    """

    def __init__(
        self, widths: Sequence[int], normalised: bool = False, hop_blocks: int = _HOP_BLOCKS
    ) -> None:
        super().__init__()
        self.widths, self.hop_blocks = tuple(widths), hop_blocks
        *spectral, temporal = widths
        convolutions = [nn.Conv2d(PLANES, spectral[0], 6, (hop_blocks * BLOCK_FRAMES, 4), 1)]
        for before, after in itertools.pairwise(spectral):
            convolutions.append(nn.Conv2d(before, after, 3, (1, 1 if after == before else 2), 1))
        if normalised:
            parametrize.register_parametrization(convolutions[0], "weight", _EvenedPlanes())
        self.spectral = nn.ModuleList(_Layer(one, normalised) for one in convolutions)
        # Howl is rare under 500 Hz, where voices are strong, so the layers must know where they are.
        self.position = nn.Parameter(torch.zeros(1, spectral[0], 1, STRETCH_BINS // 4))
        self._first_rise = next(i for i, width in enumerate(spectral) if width != spectral[0])
        self.rhythm = nn.Linear(RHYTHM_CUES, spectral[self._first_rise])
        self.each_peak = _Layer(nn.Conv2d(CUES, _PEAK_CHANNELS, 1), normalised)
        self.both_peaks = _Layer(nn.Conv2d(_PEAK_CHANNELS, _PEAK_CHANNELS, (1, PEAKS), PEAKS), normalised)
        joining = _Layer(
            nn.Conv2d(2 * spectral[-1] + 2 * BLOCK_FRAMES + _PEAK_CHANNELS, temporal, 1), normalised
        )
        self.temporal = nn.Sequential(joining, *_over_time(temporal, _DILATIONS, normalised))
        self.late = nn.Sequential(_Context(temporal), *_over_time(temporal, _LATE_DILATIONS, normalised))
        self.head = nn.Linear(temporal, BLOCK_FRAMES * len(KINDS))
        self.trust = nn.Linear(temporal, 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, inputs: Inputs) -> torch.Tensor:
        """Return logits shaped (ears, frames, KINDS)."""
        in_a_row = inputs.peaks.flatten(1, 2)[:, None].permute(0, 3, 1, 2)
        peaks = self.both_peaks(self.each_peak(in_a_row))[:, :, 0].mT
        plain, tidied = inputs.margins.view(len(peaks), -1, BLOCK_FRAMES, 2).to(peaks.dtype).unbind(dim=3)
        joined = torch.cat([self._spectral(inputs)[:, : peaks.shape[1]], plain, peaks, tidied], dim=2)
        hidden = self.late(self.temporal(joined[:, None].permute(0, 3, 1, 2)))[:, :, 0].mT
        howl, alpha = self.head(hidden).unflatten(2, (BLOCK_FRAMES, len(KINDS))).unbind(dim=3)
        # Where the network trusts the prediction, the definition of howl decides.
        return torch.stack([howl + self.trust(hidden) * tidied, alpha], dim=3).flatten(1, 2)

    def _spectral(self, inputs: Inputs) -> torch.Tensor:
        hidden = self.spectral[0](inputs.planes.permute(0, 3, 1, 2))
        hidden = hidden + self.position.to(hidden.dtype)
        for index, layer in enumerate(list(self.spectral)[1:], 1):
            hidden = layer(hidden)
            if index == self._first_rise:
                rows = HOP_FRAMES // (self.hop_blocks * BLOCK_FRAMES)
                rhythm = self.rhythm(inputs.rhythm).repeat_interleave(rows, dim=1)
                hidden = rhythm[:, : hidden.shape[2]].permute(0, 3, 1, 2).add_(hidden)
        hidden = hidden.permute(0, 2, 3, 1)
        return torch.cat([hidden.amax(dim=2), hidden.mean(dim=2)], dim=2).repeat_interleave(
            self.hop_blocks, dim=1
        )

    def renewed(self) -> Network:
        """Return a copy with today's hop, to train on."""
        copy = Network(self.widths)
        copy.load_state_dict(self.state_dict())
        return copy

    def freeze(self, layers: int) -> None:
        """Keep the first spectral layers as they are. They cost the most to train."""
        self.spectral[:layers].requires_grad_(False)
        self.position.requires_grad_(layers == 0)
        self.rhythm.requires_grad_(layers <= self._first_rise)

    def fold(self) -> Network:
        """Merge what only training needs into the convolutions."""
        for layer in self.eval().modules():
            if isinstance(layer, _Layer) and layer.norm is not None:
                if parametrize.is_parametrized(layer.convolution):
                    parametrize.remove_parametrizations(layer.convolution, "weight")
                layer.convolution, layer.norm = fuse_conv_bn_eval(layer.convolution, layer.norm), None
        return self
