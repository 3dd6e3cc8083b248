"""Runs a distindex command on the cluster whose head this is. `ray submit` sends it there:

ray submit deploy/cluster.yaml deploy/submit.py -- build s3://bucket/photos --index s3://bucket/idx
"""

import os

from distindex.cli.main import main

os.environ.setdefault("RAY_ADDRESS", "auto")
main()
