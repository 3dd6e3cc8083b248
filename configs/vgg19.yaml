# Zheng et al. (2016) with VGG-19.
extends: vgg16
cnn: {model: vgg19.tv_in1k}
