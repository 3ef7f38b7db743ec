#!/usr/bin/env python
"""The same as `lmkjax train-student`."""

import sys

from lmkjax.cli import main

sys.exit(main(["train-student", *sys.argv[1:]]))
