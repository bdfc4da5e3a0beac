"""watch_memory.py LOG PROGRAM [ARGUMENT...]: runs a program, and appends two sizes in KiB to LOG.

They are the peak resident memory of the program or of any one of its descendants, and the resident memory of
this script's parent meanwhile. A process inherits the peak of the one that starts it, so a measured program
must be started from a small process such as this one. That is also why it imports so little.
"""

import os
import sys


def parent_resident_kib() -> int:
    with open(f"/proc/{os.getppid()}/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 1024


def main(log: str, *command: str) -> int:
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    with open(log, "a") as file:
        print(usage.ru_maxrss, parent_resident_kib(), file=file)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
