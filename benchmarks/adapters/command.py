"""Run a command, and print its seconds and peak bytes.

A child's peak starts from the size of its parent, so this process imports nothing large.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    *command, folder = sys.argv[1:]
    start = time.perf_counter()
    status = subprocess.call(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(status)
    print(seconds, 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
