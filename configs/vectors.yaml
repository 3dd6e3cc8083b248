# Vectors that were computed elsewhere, compared by their cosine. Sources of vectors choose it.
channels:
  vector: {}
