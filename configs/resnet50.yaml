# The last two stages of ResNet-50 at scale 1.0, GeM-pooled and half-whitened.
cnn: {model: resnet50.tv_in1k, pooling: gem, square_root: false}
channels:
  stage3: {dims: 256, whitening: 0.5}
  stage4: {dims: 512, whitening: 0.5}
