from typing import Any

import attrs
import torch
from torch import Tensor, nn

import audiograph as ag
from audiograph_encoders.linear import MOST_WIDTH, require_frames


class Gru(ag.Node):
    """One gated recurrent layer."""

    @attrs.frozen
    class Config:
        width: int = ag.option(128, "Features in its memory and its output.", low=1, high=MOST_WIDTH)

    shut: Tensor

    def __init__(self, config: Config, frames: ag.Spec) -> None:
        require_frames(frames)
        super().__init__(config, frames, shape=(config.width,))
        self.gru = nn.GRU(frames.features, config.width, batch_first=True)
        self.register_buffer("shut", torch.tensor([[0.0], [1e4], [0.0]]).repeat_interleave(config.width, 0), False)

    def initial_state(self, batch: int) -> ag.State:
        return (torch.zeros(batch, self.config.width),)

    def step(self, inputs: ag.Inputs, state: ag.State) -> tuple[Tensor, ag.State]:
        from_input, *others = (weight for _, weight in self.gru.named_parameters())
        # torch's GRU takes no mask. One more input shuts the update gate, which skips the invalid frames.
        frames = torch.cat([inputs.frames.flatten(2), (~inputs.valid[:, :, None]).float()], 2)
        weights = [torch.cat([from_input, self.shut], 1), *others]
        if torch.compiler.is_exporting():
            output = _onnx_gru(frames, state[0], weights)
        else:
            output, _ = torch.gru(frames, state[0][None], weights, True, 1, 0.0, self.training, False, True)
        return output, (output[:, -1],)


def _onnx_gru(frames: Tensor, memory: Tensor, weights: list[Tensor]) -> Tensor:
    """The exporter would unroll torch's GRU for one length. ONNX's own has its first two gates swapped."""
    (batch, count, _), width = frames.shape, memory.shape[1]
    ordered = [torch.cat([each[width : 2 * width], each[:width], each[2 * width :]])[None] for each in weights]
    inputs = [frames.transpose(0, 1), *ordered[:2], torch.cat(ordered[2:], 1), None, memory[None]]
    options: dict[str, Any] = {"hidden_size": width, "linear_before_reset": 1}
    output = torch.onnx.ops.symbolic("GRU", inputs, options, dtype=frames.dtype, shape=(count, 1, batch, width))
    return output[:, 0].transpose(0, 1)
