# UKBench among the same million as holidays-1m, whose vectors it can therefore reuse.
extends: holidays-1m
