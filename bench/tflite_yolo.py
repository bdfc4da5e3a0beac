"""A network with the layers of YOLOv8n as an int8 .tflite, in the form of Ultralytics' full-integer export.

Its weights are seeded and not trained, so it detects nothing. They have the heavy tails of trained ones,
which decide how well they compress, and each layer is normalised as a batch normalisation would leave it.
"""

import numpy as np

from bench.tflite_network import Network, Reals, Value, convolve

CLASSES = 80
BINS = 16  # Of the distribution over each distance to a box's side.
CHANNELS = 3  # The axis.


class _Yolo:
    def __init__(self, size: int) -> None:
        self.rng = np.random.default_rng(8)
        patches = self.rng.random((2, size // 8, size // 8, 3)).repeat(8, 1).repeat(8, 2)
        self.net = Network((0.8 * patches + 0.2 * self.rng.random(patches.shape)).astype(np.float32))

    def linear(self, x: Value, channels: int, size: int = 1, stride: int = 1, mean: float = 0) -> Value:
        weights = self.rng.standard_t(4, (channels, size, size, x.shape[-1])).astype(np.float32)
        y = convolve(x.samples, weights, stride, size // 2).reshape(-1, channels)
        gain = (self.rng.uniform(0.7, 1.8, channels) / y.std(0)).astype(np.float32)
        bias = (self.rng.normal(mean, 0.5, channels) - y.mean(0) * gain).astype(np.float32)
        return self.net.conv(x, weights * gain.reshape(-1, 1, 1, 1), bias, stride)

    def conv(self, x: Value, channels: int, size: int = 1, stride: int = 1) -> Value:
        y = self.linear(x, channels, size, stride)
        return self.net.binary("Mul", y, self.net.logistic(y))

    def c2f(self, x: Value, channels: int, count: int = 1, shortcut: bool = False) -> Value:
        half, y = channels // 2, self.conv(x, channels)
        parts = [self.net.slice(y, CHANNELS, start, start + half) for start in (0, half)]
        for _ in range(count):
            y = self.conv(self.conv(parts[-1], half, 3), half, 3)
            parts.append(self.net.binary("Add", parts[-1], y) if shortcut else y)
        return self.conv(self.net.concatenate(parts, CHANNELS), channels)

    def sppf(self, x: Value, channels: int) -> Value:
        parts = [self.conv(x, channels // 2)]
        for _ in range(3):
            parts.append(self.net.max_pool(parts[-1], 5, 1))
        return self.conv(self.net.concatenate(parts, CHANNELS), channels)

    def features(self) -> list[Value]:
        """The backbone and the neck: maps at strides of 8, 16 and 32."""
        net = self.net
        x, stages = self.conv(net.input, 16, 3, 2), []
        for channels, count in ((32, 1), (64, 2), (128, 2), (256, 1)):
            x = self.c2f(self.conv(x, channels, 3, 2), channels, count, shortcut=True)
            stages.append(x)
        top = self.sppf(x, 256)
        middle = self.c2f(net.concatenate([net.upsample(top), stages[2]], CHANNELS), 128)
        levels = [self.c2f(net.concatenate([net.upsample(middle), stages[1]], CHANNELS), 64)]
        for lateral in (middle, top):
            down = self.conv(levels[-1], levels[-1].shape[-1], 3, 2)
            levels.append(self.c2f(net.concatenate([down, lateral], CHANNELS), lateral.shape[-1]))
        return levels

    def predictions(self, level: Value) -> Value:
        """[1, 4 * BINS + CLASSES, positions], which is PyTorch's order."""
        branches = [
            self.linear(self.conv(self.conv(level, channels, 3), channels, 3), channels, mean=mean)
            for channels, mean in ((4 * BINS, 1), (CLASSES, -6))
        ]
        y = self.net.transpose(self.net.concatenate(branches, CHANNELS), 0, 3, 1, 2)
        return self.net.reshape(y, 4 * BINS + CLASSES, -1)

    def boxes(self, bins: Value, sides: list[int]) -> Value:
        """Each distance is the mean of its distribution. The result is centre and size, as fractions."""
        net = self.net
        y = net.softmax(net.transpose(net.reshape(bins, 4, BINS, -1), 0, 1, 3, 2))
        ramp: Reals = np.arange(BINS, dtype=np.float32).reshape(1, 1, 1, BINS)
        distances = net.reshape(net.conv(y, ramp, np.zeros(1, np.float32)), 4, -1)
        cells = [np.indices((side, side))[::-1].reshape(1, 2, -1) + 0.5 for side in sides]
        anchors = net.constant(np.concatenate(cells, 2))
        first = net.binary("Sub", anchors, net.slice(distances, 1, 0, 2))
        second = net.binary("Add", anchors, net.slice(distances, 1, 2, 4))
        centre = net.binary("Mul", net.binary("Add", first, second), net.constant([[[0.5]]]))
        y = net.concatenate([centre, net.binary("Sub", second, first)], 1)
        steps = np.concatenate([np.full((1, 1, side * side), 1 / side) for side in sides], 2)
        return net.binary("Mul", y, net.constant(steps))


def build(size: int = 320) -> bytes:
    """The input is [1, size, size, 3] from 0 to 1, and the output [1, 4 + CLASSES, positions]."""
    yolo = _Yolo(size)
    net, levels = yolo.net, yolo.features()
    y = net.concatenate([yolo.predictions(level) for level in levels], 2)
    boxes = yolo.boxes(net.slice(y, 1, 0, 4 * BINS), [level.shape[1] for level in levels])
    scores = net.logistic(net.slice(y, 1, 4 * BINS, 4 * BINS + CLASSES))
    return net.write(net.concatenate([boxes, scores], 1))
