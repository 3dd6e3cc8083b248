# Holidays among a million distractors, as in Figure 3 of Mardones, Allende and Moraga (2015), who
# train on MIRFLICKR-25K. docs/cluster.md has the commands.
extends: hybrid
training: {images: 25000}
