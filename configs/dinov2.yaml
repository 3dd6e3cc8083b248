# The class token of DINOv2-S.
channels:
  dinov2: {dims: 384, whitening: 0.5}
