#!/usr/bin/env python
"""The same as `lmkjax train-twostep`."""

import sys

from lmkjax.cli import main

sys.exit(main(["train-twostep", *sys.argv[1:]]))
