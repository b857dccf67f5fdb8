import math
import os
from typing import Any, Literal, Self

import attrs
import numpy as np
import torch
from torch import Tensor

import audiograph as ag
from audiograph_encoders.sliding import Sliding, SlidingModel, anchored

_TAGGERS = ("ForAudioClassification", "ForSequenceClassification")
_ONLY_IN_PRETRAINING = "masked_spec_embed"  # fine-tuned wav2vec2 checkpoints leave it out
_WHISPER_SECONDS = 30


class Pretrained(SlidingModel):
    """A Hugging Face audio model over a sliding window: its embedding, or a tagging model's own scores.

    It runs no code from the model, reads only safetensors weights, and downloads only with `--download`.
    """

    limited = False

    @attrs.frozen
    class Config(Sliding):
        model: str = attrs.field(default="", converter=anchored, metadata={"doc": "A name on the hub, or a folder."})
        output: Literal["auto", "embedding"] = ag.option("auto", "`auto` gives scores if the model has labels.")
        activation: Literal["auto", "sigmoid", "softmax", "none"] = ag.option(  # type: ignore[assignment]
            "auto", "Turns logits into scores. `auto` is `softmax` for a single-label model, and otherwise `sigmoid`."
        )
        frozen: bool = ag.option(True, "Leave its weights as they are in training.", retrain=False)

    def __init__(self, config: Config, audio: ag.Spec) -> None:
        if not audio.is_audio:
            raise ag.OptionError("input", "it reads audio, not frames. Name the source as its input.")
        super().__init__(config, audio)
        self.extractor, model, labels = _load(config)
        if self.extractor.sampling_rate != audio.sample_rate:
            rate = self.extractor.sampling_rate
            raise ag.OptionError("model", f"it hears {rate} Hz. Set the source's `sample_rate` to {rate}.")
        self.kind, self.tags = model.config.model_type, bool(labels)
        if self.size > (most := _most_samples(self.extractor)):
            raise ag.OptionError("window", f"this model takes at most {most / audio.sample_rate:g}s.")
        self.model = (model.encoder if self.kind == "whisper" and not labels else model).float().eval()
        if config.frozen:
            self.model.requires_grad_(False)
        own = "softmax" if model.config.problem_type == "single_label_classification" else "sigmoid"
        self.declare(self.count_features(), labels, own if config.activation == "auto" else config.activation)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.model.train(mode and not self.config.frozen)
        return self

    def encode(self, windows: Tensor) -> Tensor:
        # One at a time: in a batch, CLAP's extractor marks a row at random.
        each = [
            self.extractor(row, sampling_rate=self.input.sample_rate, return_tensors="pt")
            for row in windows.cpu().numpy()
        ]
        inputs = {key: torch.cat([own[key] for own in each]).to(windows.device) for key in each[0]}
        if self.model.training:
            np.random.seed(int(torch.randint(2**32, ())))  # wav2vec2 masks by numpy's generator; torch's is seeded
        found = self.model(**inputs)
        if self.tags or self.kind.startswith("clap"):
            return found.logits if self.tags else found.audio_embeds
        hidden = found.last_hidden_state
        if self.kind == "whisper":  # the rest is padding
            hidden = hidden[:, : math.ceil(hidden.shape[1] * self.size / self.input.sample_rate / _WHISPER_SECONDS)]
        return found.pooler_output if getattr(found, "pooler_output", None) is not None else hidden.mean(1)


def _most_samples(extractor: Any) -> float:
    """Past it, the extractor would cut the window short without a word."""
    frames = getattr(extractor, "max_length", None) if hasattr(extractor, "num_mel_bins") else None
    return (
        getattr(extractor, "n_samples", None)
        or getattr(extractor, "nb_max_samples", None)
        or (frames or math.inf) * 160
    )


def _load(config: Pretrained.Config) -> tuple[Any, Any, tuple[str, ...]]:
    with ag.io.needing("pretrained"):
        import transformers
    if not config.model:
        raise ag.OptionError("model", "name a model on the Hugging Face hub, or a folder.")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safe: dict[str, Any] = {"local_files_only": not ag.downloads_allowed(), "trust_remote_code": False}
    try:
        about = transformers.AutoConfig.from_pretrained(config.model, **safe)
        tags = config.output == "auto" and any(name.endswith(_TAGGERS) for name in about.architectures or ())
        kind: Any = transformers.AutoModelForAudioClassification if tags else transformers.AutoModel
        kind = transformers.ClapAudioModelWithProjection if about.model_type.startswith("clap") else kind
        # A model's own choice of attention could name a kernel to fetch from the hub.
        options = {"use_safetensors": True, "attn_implementation": "eager", "output_loading_info": True}
        model, loading = kind.from_pretrained(config.model, **options, **safe)
        extractor = transformers.AutoFeatureExtractor.from_pretrained(config.model, **safe)
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        hint = "" if ag.downloads_allowed() or os.path.isdir(config.model) else " To fetch it, add --download."
        reason = "it is not on this computer." if hint else str(error).strip().partition("\n")[0]
        raise ag.OptionError("model", f"`{config.model}` cannot be loaded: {reason}{hint}") from error
    if missing := sorted(key for key in loading["missing_keys"] if not key.endswith(_ONLY_IN_PRETRAINING)):
        fix = " For its embedding, set `output: embedding`." if tags else ""
        raise ag.OptionError(
            "model", f"`{config.model}` has no weights for `{missing[0]}`, which would be random.{fix}"
        )
    for key in loading["missing_keys"]:
        torch.nn.init.constant_(model.get_parameter(key), 0.5)  # the same at each load, so that results can be reused
    return extractor, model, tuple(str(about.id2label[n]) for n in range(about.num_labels)) if tags else ()
