"""The classifier. It judges one ear, a block of four frames at a time, and answers for each frame."""

import itertools
from collections.abc import Sequence

import torch
from torch import nn
from torch.nn.utils import parametrize
from torch.nn.utils.fusion import fuse_conv_bn_eval

from hearing_aid.audio.events import KINDS
from hearing_aid_models.detector.features import NETWORK_BINS, PLANES
from hearing_aid_models.detector.prediction import BLOCK_FRAMES
from hearing_aid_models.detector.rhythm import HOP_FRAMES, Rhythm

_DILATIONS = (1, 2, 4, 8, 1)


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


def howl_margin(planes: torch.Tensor) -> torch.Tensor:
    """How far each frame is past the definition of howl, were the prediction exact, as a natural logarithm.

    Strided convolutions learn this sharp test only roughly.
    """
    excess, under_peak = (planes[..., 7:, PLANES.index(name)] for name in ("excess", "under peak"))
    return torch.minimum(excess - 3.2, under_peak).amax(dim=2)


class Network(nn.Module):
    """Convolutions over time and frequency, pooling over frequency, then dilated convolutions over time.

    `widths` has the channels of each spectral layer, where each rise halves the frequency axis, and last
    those of the temporal layers. The rhythm joins after the first rise. Training from scratch needs
    `normalised`, which `fold` takes out again.
    """

    least_sureness: torch.Tensor

    def __init__(self, widths: Sequence[int], normalised: bool = False) -> None:
        super().__init__()
        self.widths = tuple(widths)
        *spectral, temporal = widths
        convolutions = [nn.Conv2d(len(PLANES), spectral[0], 6, (BLOCK_FRAMES, 4), 1)]
        for before, after in itertools.pairwise(spectral):
            convolutions.append(nn.Conv2d(before, after, 3, (1, 1 if after == before else 2), 1))
        if normalised:
            parametrize.register_parametrization(convolutions[0], "weight", _EvenedPlanes())
        self.spectral = nn.ModuleList(_Layer(one, normalised) for one in convolutions)
        # Howl counts only above 500 Hz, so the layers must know where they are.
        self.position = nn.Parameter(torch.zeros(1, spectral[0], 1, NETWORK_BINS // 4))
        self._first_rise = next(i for i, width in enumerate(spectral) if width != spectral[0])
        self.rhythm = Rhythm(spectral[self._first_rise])
        convolutions = [nn.Conv2d(2 * spectral[-1] + BLOCK_FRAMES, temporal, 1)]
        # With time as the last axis these run twice as fast, and faster than Conv1d.
        convolutions += [nn.Conv2d(temporal, temporal, (1, 3), 1, (0, n), (1, n)) for n in _DILATIONS]
        self.temporal = nn.Sequential(*(_Layer(one, normalised) for one in convolutions))
        self.head = nn.Linear(temporal, BLOCK_FRAMES * len(KINDS))
        self.register_buffer("least_sureness", torch.zeros(()))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        """Planes (ears, frames, bins, PLANES) in; logits (ears, frames, KINDS) out."""
        hidden = self.spectral[0](planes.permute(0, 3, 1, 2))
        hidden = hidden + self.position.to(hidden.dtype)
        for index, layer in enumerate(list(self.spectral)[1:], 1):
            hidden = layer(hidden)
            if index == self._first_rise:
                rhythm = self.rhythm(planes).repeat_interleave(HOP_FRAMES // BLOCK_FRAMES, dim=1)
                hidden = hidden + rhythm[:, : hidden.shape[2]].permute(0, 3, 1, 2)
        hidden = hidden.permute(0, 2, 3, 1)
        margins = 4 * howl_margin(planes).clamp(-1.2, 1.2)
        margins = margins.view(len(planes), -1, BLOCK_FRAMES).to(hidden.dtype)
        pooled = torch.cat([hidden.amax(dim=2), hidden.mean(dim=2), margins], dim=2)
        hidden = self.temporal(pooled[:, None].permute(0, 3, 1, 2))
        return self.head(hidden[:, :, 0].transpose(1, 2)).reshape(len(planes), -1, len(KINDS))

    def fold(self) -> "Network":
        """Merge what only training needs into the convolutions."""
        for layer in self.eval().modules():
            if isinstance(layer, _Layer) and layer.norm is not None:
                if parametrize.is_parametrized(layer.convolution):
                    parametrize.remove_parametrizations(layer.convolution, "weight")
                layer.convolution, layer.norm = fuse_conv_bn_eval(layer.convolution, layer.norm), None
        return self
