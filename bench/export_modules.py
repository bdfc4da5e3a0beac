"""export_modules.py FOLDER: exports small untrained modules with both of PyTorch's exporters.

Each gives NAME_EXPORTER.onnx, with a symbolic batch, and NAME.npz, with inputs of another batch size than was
traced. dynamo keeps its weights in an external file, as it does by default.
It runs in the environment of `bench.pytorch`, and so imports nothing of this package.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

TRACED_BATCH, TESTED_BATCH = 2, 3

Tensors = tuple[Any, ...]


class Network(nn.Module):  # type: ignore[misc]
    """Named layers, and a function of them and the inputs."""

    def __init__(self, function: Callable[..., Tensors], **layers: Any) -> None:
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, *inputs: Any) -> Tensors:
        return self.function(self, *inputs)


def upsampler(batch: int) -> tuple[Network, Tensors]:
    def forward(m: Any, image: Any) -> Tensors:
        x = functional.silu(m.group(m.stem(image)))
        low = functional.leaky_relu(m.instance(m.down(x)), 0.2)
        x = torch.cat([x, functional.interpolate(low, size=x.shape[2:], mode="bilinear")], 1)
        x = functional.pixel_shuffle(m.prelu(m.mix(x)), 2)
        near = functional.interpolate(m.up(low), scale_factor=2, mode="nearest")
        cubic = functional.interpolate(image, scale_factor=2, mode="bicubic", align_corners=True)
        return torch.tanh(x + near) + cubic, functional.pixel_unshuffle(x, 4)

    layers = {
        "stem": nn.Conv2d(3, 16, 3, padding=1, padding_mode="reflect"),
        "group": nn.GroupNorm(4, 16),
        "down": nn.Conv2d(16, 8, 4, 2, 1),
        "instance": nn.InstanceNorm2d(8, affine=True),
        "mix": nn.Conv2d(24, 12, 3, padding="same"),
        "prelu": nn.PReLU(12),
        "up": nn.ConvTranspose2d(8, 3, 3, 2, 1, output_padding=1),
    }
    return Network(forward, **layers), (torch.randn(batch, 3, 12, 20),)


def classifier(batch: int) -> tuple[Network, Tensors]:
    """Pieces of MobileNetV3, ShuffleNet, Swin and ConvNeXt."""

    def forward(m: Any, image: Any) -> Tensors:
        x = functional.max_pool2d(functional.hardswish(m.norm(m.stem(image))), 3, 2, ceil_mode=True)
        x = x * functional.hardsigmoid(m.excite(functional.adaptive_avg_pool2d(x, 1)))
        left, right = x.chunk(2, 1)
        x = torch.stack([left, functional.relu6(m.depthwise(right))], 2).flatten(1, 2)
        x = torch.roll(x.permute(0, 2, 3, 1), (-2, 1), (1, 2))
        x = functional.gelu(m.widen(m.layer(x))).permute(0, 3, 1, 2)
        x = functional.avg_pool2d(x, 3, 2, 1).flatten(1)
        logits = m.head(functional.dropout(functional.mish(x), training=False))
        return functional.log_softmax(logits, 1), *logits.topk(3), functional.normalize(x)

    layers = {
        "stem": nn.Conv2d(3, 16, 3, 2, 1, bias=False),
        "norm": nn.BatchNorm2d(16),
        "excite": nn.Conv2d(16, 16, 1),
        "depthwise": nn.Conv2d(8, 8, 3, padding=2, dilation=2, groups=8),
        "layer": nn.LayerNorm(16),
        "widen": nn.Linear(16, 24),
        "head": nn.Linear(24 * 4 * 4, 10),
    }
    return Network(forward, **layers), (torch.randn(batch, 3, 32, 32),)


def recurrent(batch: int) -> tuple[Network, Tensors]:
    """dynamo cannot export a GRU of one direction, and writes an invalid Squeeze for an LSTM's last state."""

    def forward(m: Any, signal: Any) -> Tensors:
        x = functional.glu(m.conv(functional.pad(signal, (2, 0))), 1).transpose(1, 2)
        x, last = m.gru(m.lstm(x)[0])
        return x[:, -1], last

    layers = {
        "conv": nn.Conv1d(4, 12, 3),
        "lstm": nn.LSTM(6, 8, num_layers=2, bidirectional=True, batch_first=True),
        "gru": nn.GRU(16, 5, bidirectional=True, batch_first=True),
    }
    return Network(forward, **layers), (torch.randn(batch, 4, 3),)


def encoder(batch: int) -> tuple[Network, Tensors]:
    """nn.TransformerEncoder under a causal mask and a padding mask that comes from the data."""

    def forward(m: Any, tokens: Any) -> Tensors:
        present = tokens != 0
        x = m.words(tokens) + m.places(present.long().cumsum(1))
        future = torch.ones(tokens.shape[1], tokens.shape[1]).triu(1) > 0
        x = m.encoder(x, mask=future, src_key_padding_mask=~present, is_causal=False)
        return x, x.masked_fill(~present[..., None], 0).sum(1) / present.sum(1, keepdim=True)

    layer = nn.TransformerEncoderLayer(16, 4, 32, activation="gelu", batch_first=True)
    layers = {
        "words": nn.Embedding(50, 16),
        "places": nn.Embedding(10, 16),
        "encoder": nn.TransformerEncoder(layer, 2, enable_nested_tensor=False),
    }
    present = torch.arange(9) < 9 - 2 * torch.arange(batch)[:, None]
    return Network(forward, **layers), (torch.randint(1, 50, (batch, 9)) * present,)


def decoder(batch: int) -> tuple[Network, Tensors]:
    """A block in the manner of Llama: RMS norm, rotary positions, shared keys and values, a gated product."""

    def rotate(x: Any) -> Any:
        angles = torch.outer(torch.arange(x.shape[2]).float(), 100 ** -torch.linspace(0, 1, 4)).repeat(1, 2)
        return x * angles.cos() + torch.cat([-x[..., 4:], x[..., :4]], -1) * angles.sin()

    def forward(m: Any, x: Any) -> Tensors:
        normal = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
        q, k, v = m.project(normal).view(x.shape[0], -1, 8, 8).transpose(1, 2).split([4, 2, 2], 1)
        k, v = rotate(k).repeat_interleave(2, 1), v.repeat_interleave(2, 1)
        mixed = functional.scaled_dot_product_attention(rotate(q), k, v, is_causal=True)
        x = x + mixed.transpose(1, 2).reshape(x.shape)
        gate, value = m.widen(x).chunk(2, -1)
        logits = torch.einsum("btd,bsd->bts", functional.gelu(gate, approximate="tanh") * value, x)
        return logits, logits[:, -1].argmax(-1)

    layers = {"project": nn.Linear(32, 64, bias=False), "widen": nn.Linear(32, 64)}
    return Network(forward, **layers), (torch.randn(batch, 6, 32),)


def sampler(batch: int) -> tuple[Network, Tensors]:
    """Warping by a flow, and a detection head that writes into slices."""

    def forward(m: Any, image: Any, flow: Any) -> Tensors:
        ys, xs = torch.meshgrid(torch.linspace(-1, 1, 8), torch.linspace(-1, 1, 6), indexing="ij")
        grid = torch.stack([xs, ys], -1)
        warped = functional.grid_sample(image, grid + 0.3 * flow, align_corners=False)
        boxes = m.head(warped).permute(0, 2, 3, 1).sigmoid().clone()
        boxes[..., :2] = boxes[..., :2] * 2 - 0.5 + grid
        boxes = boxes.flatten(1, 2)
        best = boxes[..., 4].topk(5).indices
        patches = functional.unfold(warped, 3, stride=2).flip(1)
        return (
            boxes.gather(1, best[..., None].expand(-1, -1, 4)),
            patches.std(1),
            patches.amax(2).clamp(min=1),
        )

    inputs = torch.randn(batch, 3, 8, 6), torch.randn(batch, 8, 6, 2)
    return Network(forward, head=nn.Conv2d(3, 5, 1)), inputs


def disturb_norms(network: Network) -> None:
    """A new normalization scales by 1 and adds 0, which would hide a mistake in either."""
    for layer in network.modules():
        if "Norm" in type(layer).__name__:
            for tensor in layer.state_dict().values():
                if tensor.is_floating_point():
                    tensor.uniform_(0.5, 1.5)


def export(make: Callable[[int], tuple[Network, Tensors]], folder: Path) -> None:
    network, inputs = make(TESTED_BATCH)
    disturb_norms(network.eval())
    names = [f"input_{index}" for index in range(len(inputs))]
    np.savez(folder / make.__name__, **{name: x.numpy() for name, x in zip(names, inputs, strict=True)})
    traced, batch = tuple(tensor[:TRACED_BATCH] for tensor in inputs), {0: "batch"}
    options: dict[str, dict[str, Any]] = {
        "torchscript": {"args": traced, "dynamic_axes": dict.fromkeys(names, batch), "opset_version": 17},
        "dynamo": {"args": traced, "dynamic_shapes": {"inputs": (batch,) * len(inputs)}},
    }
    for exporter, chosen in options.items():
        path = folder / f"{make.__name__}_{exporter}.onnx"
        torch.onnx.export(network, f=path, input_names=names, dynamo=exporter == "dynamo", **chosen)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    Path(sys.argv[1]).mkdir()
    for module in recurrent, encoder, decoder, upsampler, classifier, sampler:
        export(module, Path(sys.argv[1]))
