"""The long form of the stress test: 10,000 operations, on three seeds."""

from agentcore_memory_local import LocalService
from tests.client.stress import stress


def main() -> None:
    print("\nStress: every read and the final state agreed with the model")
    for seed in (1, 2, 3):
        with LocalService() as service:
            counts, errors = stress(service, operations=10_000, seed=seed)
        faults = ", ".join(f"{count} {code}" for code, count in errors.most_common() if code)
        print(f"  seed {seed}: {counts['operations']} operations, {counts['raised']} raised;")
        print(f"    {errors.total()} requests, {faults}")


if __name__ == "__main__":
    main()
