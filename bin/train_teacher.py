#!/usr/bin/env python
"""The same as `lmkjax train-teacher`."""

import sys

from lmkjax.cli import main

sys.exit(main(["train-teacher", *sys.argv[1:]]))
