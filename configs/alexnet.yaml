# Zheng et al. (2016) with AlexNet.
extends: vgg16
cnn: {model: torchvision/alexnet}
