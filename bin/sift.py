#!/usr/bin/env python
"""The same as `lmkjax sift`."""

import sys

from lmkjax.cli import main

sys.exit(main(["sift", *sys.argv[1:]]))
