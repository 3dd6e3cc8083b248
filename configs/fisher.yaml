# Fisher vectors of three samplers, whitened. Needs no download.
channels:
  hessian_affine: {dims: 512, whitening: 1}
  hessian_laplace: {dims: 512, whitening: 1}
  dense3: {dims: 512, whitening: 1}
