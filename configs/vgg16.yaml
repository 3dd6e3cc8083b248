# Zheng et al. (2016) with VGG-16: seven average-pooled layers at scale 1.0, fused for each query.
cnn: {model: vgg16.tv_in1k}
channels: {conv1: {}, conv2: {}, conv3: {}, conv4: {}, conv5: {}, fc6: {}, fc7: {}}
fusion: {rule: adaptive}
