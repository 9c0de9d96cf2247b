"""`python -m benchmarks [NAME...]` runs these benchmarks, or all of them, each in a process of its own."""

import subprocess
import sys

ALL = ["turn", "client_cpu", "bulk", "calls", "stress", "local_service", "check", "synth", "cli", "transfer"]

if __name__ == "__main__":
    names = sys.argv[1:] or ALL
    if unknown := sorted(set(names) - set(ALL)):
        sys.exit(f"There is no benchmark {unknown}. Choose from: {' '.join(ALL)}")
    failed = [name for name in names if subprocess.call([sys.executable, "-m", f"benchmarks.{name}"])]
    sys.exit(f"Failed: {' '.join(failed)}" if failed else 0)
