import attrs
import torch
from torch import Tensor

import audiograph as ag


class Masking(ag.Node):
    """In training only: hides a random run of bands and of frames, and tilts the spectrum by a smooth ripple.

    Amounts are relative to each crop's own features, so they suit any frontend.
    """

    transparent = True

    @attrs.frozen
    class Config:
        bands: float = ag.option(0.15, "The widest run of bands, as a share.", low=0, high=1, retrain=False)
        frames: float = ag.option(0.0, "The longest run of frames, as a share.", low=0, high=1, retrain=False)
        ripple: float = ag.option(0.2, "Its size, as a share of the batch's deviation.", low=0, retrain=False)

    def __init__(self, config: Config, frames: ag.Spec) -> None:
        if len(frames.shape) not in (1, 2) or frames.is_audio:
            raise ag.OptionError("input", "it reads one row of bands a frame. Put it right after the frontend.")
        super().__init__(config, frames)

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        values = inputs.frames
        if not self.training:
            return values, state
        batch, frames, bands = values.shape[:3]
        values, valid, features = values.flatten(2), inputs.valid[:, :, None], self.input.features
        mean = values.detach().sum((1, 2), keepdim=True) / (valid.sum(1, keepdim=True) * features).clamp(min=1)
        deviation = (((values.detach() - mean) * valid).square().sum() / (valid.sum() * features).clamp(min=1)).sqrt()
        waves = torch.arange(1, 5, device=values.device)[:, None] * torch.linspace(0, 1, bands, device=values.device)
        ripple = torch.randn(batch, 1, 4, device=values.device) @ torch.cos(torch.pi * waves) / 2
        hidden = _run(values, bands, self.config.bands)[:, None] | _run(values, frames, self.config.frames)[:, :, None]
        if features > bands:  # all channels of a band change alike
            hidden, ripple = (each.repeat_interleave(features // bands, 2) for each in (hidden, ripple))
        return torch.where(hidden, mean, values + self.config.ripple * deviation * ripple).view_as(inputs.frames), state


def _run(like: Tensor, size: int, most: float) -> Tensor:
    width, place = torch.rand(2, len(like), 1, device=like.device)
    width = (width * most * size).round()
    offset = torch.arange(size, device=like.device) - (place * (size - width)).round()
    return (offset >= 0) & (offset < width)
