"""The options of every live source."""

from typing import Literal

import attrs

import audiograph as ag


@attrs.frozen
class Listening:
    sample_rate: int = ag.option(16000, "Audio is resampled to this rate.", low=1000, high=768_000)
    channel: int | Literal["mix"] = ag.option("mix", "A channel from 1, or `mix`.")

    def __attrs_post_init__(self) -> None:
        if isinstance(self.channel, int) and self.channel < 1:
            raise ag.OptionError("channel", "channels count from 1.")

    @property
    def picked(self) -> int | None:
        return self.channel if isinstance(self.channel, int) else None


class WithChannel(ag.Source):
    """A source with the option `channel`."""

    @property
    def channel(self) -> int | str:
        return self.config.channel
