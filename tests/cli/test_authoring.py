"""The commands that create, check and list an operator."""

from pathlib import Path

from helpers import run_cli, run_cli_json


def test_an_author_writes_checks_and_lists_an_operator():
    run_cli("new", "nudge", "--operator")
    file = Path("nudge/ga_nudge.py")
    assert "ok     mutation nudge on Permutation, array engine" in run_cli("check", file).stdout
    operators = run_cli_json("list", "operators", "tsp", "--extension", file)["operators"]
    assert {"nudge", "join_neighbours", "cxPMX"} <= {row["name"] for row in operators}
    assert "cxBlend" not in str(operators)
    file.write_text(
        file.read_text().replace("individual[index + 1], individual[index]\n", "0, 0\n")
    )
    assert "invalid child" in run_cli("check", file, status=1).stdout
    assert run_cli_json("list", "extensions") == {"extensions": []}


def test_check_tries_an_operator_for_trees_and_names_one_that_it_cannot_try():
    Path("ours.py").write_text("""
from ga_plugins import Mutation, hookimpl

@hookimpl
def ga_operators():
    return [
        Mutation("mutBroken", lambda tree: 1 / 0, fits=["tree"]),
        Mutation("mutNeedy", lambda genes, size: None),
    ]
""")
    process = run_cli("check", "ours.py", status=1)
    assert "FAULT  mutation mutBroken on Tree" in process.stdout
    assert "mutNeedy was not tried" in process.stderr
