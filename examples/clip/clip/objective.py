"""The contrastive and the caption loss, over all batches and replicas of a step."""

from dataclasses import dataclass

import abele
from abele import Tensor, nn, ops
from abele.ops import collectives
from clip.model import Clip
from clip.text import PAD, is_text


@dataclass(frozen=True)
class Objective:
    model: Clip
    parts: int = 1
    local_loss: bool = False
    gather_with_grad: bool = False
    contrastive_weight: float = 1
    caption_weight: float = 2

    def __call__(self, images: Tensor, tokens: Tensor) -> dict[str, Tensor]:
        seen, read, surprise = self._encode_in_parts(images, tokens)
        scale = ops.exp(self.model.logit_scale.master())
        contrastive = self._contrast(seen, read, scale)
        if not self.model.text_decoder:
            return {"loss": contrastive, "logit_scale": scale}
        # With the replicas' mean count, each token weighs the same wherever it is.
        count = ops.sum(ops.cast(is_text(tokens[:, 1:]), abele.float32))
        caption = surprise / collectives.replicated_all_reduce(count, "mean")
        parts = {
            "contrastive_loss": self.contrastive_weight * contrastive,
            "caption_loss": self.caption_weight * caption,
        }
        return {"loss": ops.add(*parts.values()), **parts, "logit_scale": scale}

    def _encode(self, images: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The features, and the sum of the captions' losses."""
        seen, read, logits = self.model.forward(images, tokens)
        if logits is None:
            return seen, read, abele.constant(0.0)
        return seen, read, ops.cross_entropy(logits, tokens[:, 1:], PAD, "sum")

    def _encode_in_parts(self, images: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The gradient of a loop runs each trip again, so it holds one part's activations."""
        if self.parts == 1:
            return self._encode(images, tokens)

        def encode(nothing: None, part: list[Tensor]) -> tuple[None, object]:
            with nn.mode(seed=part[2]):
                return nothing, self._encode(part[0], part[1])

        seeds = ops.stack(ops.split_random_seed(nn.next_seed(), self.parts))
        cut = [whole.reshape((self.parts, -1, *whole.shape[1:])) for whole in (images, tokens)]
        _, (seen, read, surprise) = ops.scan(encode, None, [*cut, seeds])
        rows = (images.shape[0], -1)
        return seen.reshape(rows), read.reshape(rows), ops.sum(surprise)

    def _contrast(self, seen: Tensor, read: Tensor, scale: Tensor) -> Tensor:
        count = seen.shape[0]
        everyone = ops.arange(count * abele.get_ir().replication_factor)
        own = collectives.replicated_slice(everyone).reshape((count,))
        all_seen, all_read = self._gather(seen, own), self._gather(read, own)
        if self.local_loss:
            labels, by_image, by_text = own, scale * seen @ all_read.T, scale * read @ all_seen.T
        else:
            labels, by_image = everyone, scale * all_seen @ all_read.T
            by_text = by_image.T
        return (ops.cross_entropy(by_image, labels) + ops.cross_entropy(by_text, labels)) / 2

    def _gather(self, features: Tensor, own: Tensor) -> Tensor:
        if self.gather_with_grad or abele.get_ir().replication_factor == 1:
            return collectives.replicated_all_gather(features)
        constants = collectives.replicated_all_gather(ops.detach(features))
        if self.local_loss:
            return constants
        return ops.dynamic_update(constants, own[:1], features, [0], [own.shape[0]], False)
