"""`python -m npuc` is the `npuc` command."""

import os
import signal
import sys

from ._paths import native_file

if __name__ == "__main__":
    # Python ignores these, and a program inherits that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(native_file("bin/npuc"), ["npuc", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"npuc: error: {error}")
