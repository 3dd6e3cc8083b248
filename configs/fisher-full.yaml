# Mardones, Allende and Moraga (2015) unreduced: 3 x 4,096 dimensions.
channels:
  hessian_affine: {}
  hessian_laplace: {}
  dense3: {}
