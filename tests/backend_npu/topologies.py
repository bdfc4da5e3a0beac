"""Seeded random networks, with all that cascades, rings and overlaps have to get right."""

import numpy as np

from support.offload import Layers


class Topology:
    """Grows a network of images. Any of the last few tensors may be read again, which makes branches."""

    def __init__(self, seed):
        self.rng = np.random.default_rng([seed, 1])
        self.model = Layers(self.pick(np.int8, np.int8, np.uint8, np.int16), seed)
        shape = [
            self.pick(1, 1, 1, 1, 2),
            self.pick(3, 8, 16),
            self.rng.integers(13, 41),
            self.pick(6, 9, 16),
        ]
        self.tensors = [(self.model.source(shape), tuple(shape))]
        self.unread = []
        moves = [self.convolve] * 6 + [self.residual] * 3
        moves += [self.pool, self.activate, self.join, self.join, self.cut, self.enlarge, self.gate]
        moves += [
            self.grouped,
            self.dilated,
            self.deconvolve,
            self.pad,
            self.flip,
            self.normalize,
            self.offset,
        ]
        for _ in range(self.rng.integers(5, 12)):
            x, shape = self.tensors[-self.pick(1, 1, 1, 1, 2, 3) % len(self.tensors)]
            y = self.pick(*moves)(x, shape)
            self.unread = [name for name in self.unread if name != x] + [y]
            self.tensors.append((y, self.model.value(y).shape))
        self.outputs = [self.model.like(name, name) for name in self.unread]

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def same_size(self, x, channels, group=1):
        kernel, dilation = self.pick(1, 3, 3, 5), self.pick(1, 1, 1, 2)
        pads = [kernel // 2 * dilation] * 4
        return self.model.rounded(
            self.model.conv(x, channels, kernel, group, pads=pads, dilations=[dilation] * 2)
        )

    def window(self, shape):
        kernel = [int(self.rng.integers(1, min(size, 5) + 1)) for size in shape[2:]]
        pads = [int(self.rng.integers(size)) for size in kernel * 2]
        return kernel, {"pads": pads, "strides": [self.pick(1, 1, 1, 2, 2, 3), self.pick(1, 1, 2)]}

    def convolve(self, x, shape):
        kernel, window = self.window(shape)
        channels, group = self.pick((shape[1], shape[1]), (self.pick(8, 24, 32, 48, 80), 1))
        return self.model.rounded(self.model.conv(x, channels, kernel, group, **window))

    def residual(self, x, shape):
        wide = self.same_size(x, self.pick(16, 40, 64))
        return self.model.rounded(
            self.model.node("Add", *self.rng.permutation([x, self.same_size(wide, shape[1])]))
        )

    def pool(self, x, shape):
        kernel, window = self.window(shape)
        pooled = self.model.node(self.pick("MaxPool", "AveragePool"), x, kernel_shape=kernel, **window)
        return self.model.dequantize(self.model.like(pooled, x))

    def activate(self, x, shape):
        return self.model.rounded(self.model.node("LeakyRelu", x, alpha=self.rng.uniform(0.1, 0.6)))

    def join(self, x, shape):
        """The parts share the grid of x, so the concatenation is a view."""
        m, axis = self.model, self.pick(1, 1, 2)
        part = m.conv(x, shape[1] if axis == 2 else self.pick(8, 16, 32), 3, pads=[1] * 4)
        parts = self.rng.permutation([x, m.dequantize(m.like(part, x))])
        return m.dequantize(m.like(m.node("Concat", *parts, axis=axis), x))

    def cut(self, x, shape):
        m, axis = self.model, self.pick(1, 2)
        return m.dequantize(m.like(m.node("Slice", x, [shape[axis] // 2], [shape[axis]], [axis]), x))

    def enlarge(self, x, shape):
        if shape[2] * shape[3] > 300:
            return self.pool(x, shape)
        m = self.model
        scales = np.array([1, 1, 2, 2], np.float32)
        modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return m.dequantize(m.like(m.node("Resize", x, None, scales, **modes), x))

    def gate(self, x, shape):
        m = self.model
        return m.rounded(m.node("Mul", x, m.rounded(m.node("GlobalAveragePool", x))))

    def grouped(self, x, shape):
        return self.same_size(x, 64, group=2 - shape[1] % 2)

    def dilated(self, x, shape):
        """Beyond the hardware's dilation, so that its operations skip rows."""
        return self.model.rounded(self.model.conv(x, 16, 3, dilations=[3, 1], pads=[3, 1, 3, 1]))

    def deconvolve(self, x, shape):
        if shape[2] * shape[3] > 300:
            return self.convolve(x, shape)
        m = self.model
        weights = m.weights([shape[1], 16, 2, 2], magnitude=shape[1] ** -0.5)
        return m.rounded(m.node("ConvTranspose", x, weights, strides=[2, 2]))

    def pad(self, x, shape):
        m = self.model
        return m.dequantize(m.like(m.node("Pad", x, [0, 0, 2, 0, 0, 8, 1, 1]), x))

    def flip(self, x, shape):
        m = self.model
        return m.dequantize(m.like(m.node("Transpose", x, perm=[0, 1, 3, 2]), x))

    def normalize(self, x, shape):
        return self.model.rounded(self.model.node("Softmax", x, axis=1))

    def offset(self, x, shape):
        """A constant that has rows of its own, or one for each channel."""
        constant = self.model.fixed([1, shape[1], self.pick(1, shape[2]), 1], self.model.scales[x])
        return self.model.rounded(self.model.node("Add", x, constant))
