# DINOv2 for what a picture shows and Fisher vectors for its detail, each with half the weight.
channels:
  dinov2: {dims: 384, whitening: 0.5, weight: 3}
  hessian_affine: {dims: 171, whitening: 0.5}
  hessian_laplace: {dims: 171, whitening: 0.5}
  dense3: {dims: 171, whitening: 0.5}
