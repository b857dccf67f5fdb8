"""Reading audio.

`reader` is the way in. `decoders` gives a file to libsndfile or FFmpeg, `timeline` turns what is missing into silence,
and `mono` mixes and resamples. The other modules each know what those two libraries pass over in one kind of file.
"""

from audiograph.data.audio.reader import AUDIO_ENDINGS, count_channels, decode_pipe, read_audio, stream_audio

__all__ = ["AUDIO_ENDINGS", "count_channels", "decode_pipe", "read_audio", "stream_audio"]
