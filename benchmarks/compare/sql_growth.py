"""How a query's time grows with its number of tasks, of arms under UNION ALL, and of values in IN."""

from collections.abc import Callable

from measuring import Bench, check, print_table

# A query, and its one row.
Case = tuple[str, list[int]]


def count_and_sum(rows: str, ids: list[int]) -> Case:
    return f"SELECT count(*), sum(id) FROM {rows}", [len(ids), sum(ids)]


def tasks(count: int) -> Case:
    arm = f"SELECT id FROM range(0, {count // 2}, 1, {count // 2})"
    return count_and_sum(f"({arm} UNION ALL {arm})", 2 * list(range(count // 2)))


def arms(count: int) -> Case:
    each = (f"SELECT id FROM range({10 * arm}, {10 * arm + 10}, 1, 2)" for arm in range(count))
    return count_and_sum(f"({' UNION ALL '.join(each)})", list(range(10 * count)))


def shuffled_arms(count: int) -> Case:
    each = (f"SELECT DISTINCT id DIV 2 AS id FROM range({10 * arm}, {10 * arm + 10}, 1, 2)" for arm in range(count))
    return count_and_sum(f"({' UNION ALL '.join(each)})", list(range(5 * count)))


def values(count: int) -> Case:
    wanted = range(0, 3 * count, 3)
    rows = f"range(0, 1000, 1, 2) WHERE id IN ({', '.join(map(str, wanted))})"
    return count_and_sum(rows, [value for value in wanted if value < 1000])


CASES: dict[str, tuple[Callable[[int], Case], int]] = {
    "Tasks in two arms of `UNION ALL`": (tasks, 1000),
    "Arms of `UNION ALL`": (arms, 100),
    "Arms that each have a shuffle": (shuffled_arms, 100),
    "Values in `IN`": (values, 5000),
}


def measure(bench: Bench) -> None:
    def seconds(title: str, case: Case) -> float:
        query, row = case
        result = bench.measure(bench.firesteel("bench-sql"), [query])
        check(title, result.answers, [[row]])
        return result.seconds

    rows = []
    for title, (case, usual) in CASES.items():
        count = usual // 50 if bench.is_tiny else usual
        few, many = seconds(title, case(count)), seconds(title, case(10 * count))
        rows.append([title, f"{count:,}", f"{few:.3g} s", f"{many:.3g} s", f"{many / few:.1f}"])
    print_table(["What grows", "From", "Time", "With ten times as many", "Ratio"], rows)
