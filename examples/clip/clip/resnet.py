"""CLIP's ResNet, which pools where others stride, and ends in attention."""

from abele import Tensor, nn, ops
from clip.architecture import ResNetSizes
from clip.transformer import normal


def _conv(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)


def _halve(x: Tensor) -> Tensor:
    return ops.average_pool(x, (2, 2), stride=(2, 2))


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, planes: int, *, halves: bool, sync: bool) -> None:
        outputs = 4 * planes
        self.conv1, self.bn1 = _conv(inputs, planes, 1), nn.BatchNorm(planes, sync=sync)
        self.conv2, self.bn2 = _conv(planes, planes, 3), nn.BatchNorm(planes, sync=sync)
        self.conv3, self.bn3 = _conv(planes, outputs, 1), nn.BatchNorm(outputs, sync=sync)
        # So each block starts as its shortcut.
        self.bn3.weight = nn.Parameter((outputs,), nn.init.constant(0))
        self.downsample = None
        if halves or inputs != outputs:
            norm = nn.BatchNorm(outputs, sync=sync)
            self.downsample = nn.Sequential(_conv(inputs, outputs, 1), norm)
        self._halves = halves

    def forward(self, x: Tensor) -> Tensor:
        y = ops.relu(self.bn1(self.conv1(x)))
        y = ops.relu(self.bn2(self.conv2(y)))
        if self._halves:
            x, y = _halve(x), _halve(y)
        shortcut = self.downsample(x) if self.downsample else x
        return ops.relu(self.bn3(self.conv3(y)) + shortcut)


class AttentionPool(nn.Module):
    """The mean of the positions attends to itself and to them."""

    def __init__(self, positions: int, width: int, heads: int, embed_dim: int) -> None:
        def projection(outputs: int) -> nn.Linear:
            layer = nn.Linear(width, outputs)
            layer.weight = normal(layer.weight.shape, width**-0.5)
            return layer

        self.positional_embedding = normal((positions + 1, width), width**-0.5)
        self.q_proj, self.k_proj, self.v_proj = (projection(width) for _ in "qkv")
        self.c_proj = projection(embed_dim)
        self._heads = heads

    def forward(self, x: Tensor) -> Tensor:
        batch, width = x.shape[:2]
        x = x.reshape((batch, width, -1)).transpose((0, 2, 1))
        x = ops.concat([ops.mean(x, 1, keepdims=True), x], 1) + self.positional_embedding
        q, k, v = (
            t.reshape((batch, t.shape[1], self._heads, -1))
            for t in (self.q_proj(x[:, :1]), self.k_proj(x), self.v_proj(x))
        )
        return self.c_proj.forward(ops.attention(q, k, v).reshape((batch, width)))


class ResNet(nn.Module):
    def __init__(self, sizes: ResNetSizes, embed_dim: int, *, sync: bool) -> None:
        width, half = sizes.width, sizes.width // 2
        self.conv1, self.bn1 = _conv(3, half, 3, stride=2), nn.BatchNorm(half, sync=sync)
        self.conv2, self.bn2 = _conv(half, half, 3), nn.BatchNorm(half, sync=sync)
        self.conv3, self.bn3 = _conv(half, width, 3), nn.BatchNorm(width, sync=sync)

        def stage(i: int) -> nn.Sequential:
            planes = width << i
            first = Bottleneck(2 * planes if i else width, planes, halves=i > 0, sync=sync)
            others = (
                Bottleneck(4 * planes, planes, halves=False, sync=sync)
                for _ in range(sizes.layers[i] - 1)
            )
            return nn.Sequential(first, *others)

        self.layer1, self.layer2, self.layer3, self.layer4 = map(stage, range(4))
        positions = (sizes.image_size // 32) ** 2
        self.attnpool = AttentionPool(positions, 32 * width, sizes.heads, embed_dim)

    def forward(self, x: Tensor) -> tuple[Tensor, None]:
        """The feature of each image. It has no rows for a decoder."""
        for conv, norm in ((self.conv1, self.bn1), (self.conv2, self.bn2), (self.conv3, self.bn3)):
            x = ops.relu(norm(conv(x)))
        x = _halve(x)
        for stage in (self.layer1, self.layer2, self.layer3, self.layer4):
            x = stage(x)
        return self.attnpool(x), None
