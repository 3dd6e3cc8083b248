"""What is learnt from a sample of images: vocabularies and projections."""
