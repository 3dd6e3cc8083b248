# Revisited Oxford or Paris among the R1M distractors (Radenović et al., 2018).
extends: hybrid
images: {exif: false}  # the query boxes assume the stored pixels
dinov2: {long_side: 448}  # the buildings are often a small part of the picture
geometric: {shortlist: 100}  # a query has a hundred or so relevant images
