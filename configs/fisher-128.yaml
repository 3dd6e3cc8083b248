# Mardones, Allende and Moraga (2015) at 128 dimensions. The paper does not whiten.
channels:
  hessian_affine: {dims: 43, whitening: 0}
  hessian_laplace: {dims: 43, whitening: 0}
  dense3: {dims: 42, whitening: 0}
