"""An extractor of one's own: a histogram of an image's colours."""

import cv2
import torch


class Colours:
    long_side = 128

    def __init__(self, settings, device):
        self.bins, self.device = settings.options.get("bins", 4), device

    def prepare(self, pixels, share):
        return cv2.resize(pixels, (64, 64), interpolation=cv2.INTER_AREA)

    def extract(self, images):
        pixels = torch.stack([torch.from_numpy(image) for image in images]).to(self.device)
        red, green, blue = (pixels.flatten(1, 2).long() * self.bins // 256).unbind(-1)
        colours = (red * self.bins + green) * self.bins + blue
        counts = torch.nn.functional.one_hot(colours, self.bins**3).sum(1)
        return {"colours": counts.sqrt()}
