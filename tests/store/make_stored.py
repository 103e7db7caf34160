"""Write test files of each stored format, at its present version.

    python -m tests.store.make_stored [FOLDER]

A version that has its folder already is left alone: its files stand for those that users have.
"""

import json
import shutil
import subprocess
import sys
import warnings
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from click.testing import CliRunner

from evsim import ModelWarning, load_checkpoint, load_run, save_checkpoint
from evsim.checkpoint.file import CHECKPOINT_FORMAT
from evsim.cli import main
from evsim.loading.description import RUN_FORMAT
from evsim.study.compare.summary import COMPARISON_FORMAT
from evsim.study.sweep.folder import SWEEP_FORMAT, SweepFolder
from tests.store.stored_cases import CASES, MODELS, STORED, run_on, summarise

INTERRUPTED = 130
CTRL_C = "run desk.py --set ctrl_c_at=12.3 --until 30"
FORKS = [
    ("hospital", "--seed 7"),
    ("hospital", "--set care=0.25"),
    ("hospital-forked", "--seed 1 --set rest=2"),
    ("depot-command", "--set slowness=0.5"),
    ("ecosystem", "--seed 3"),
    ("building-command", "--set force=3"),
    ("contexts", "--seed 3"),
    ("building", "--seed 3"),
]
RUNS = {
    "hospital": "run hospital --set beds=2 --set rate=1 --until 12.5",
    "sheep-naive": "run sheep --set side=5 --set sheep=6 --engine naive --step 0.5 --until 4",
    "movers": "run movers --set carriers=4 --set rate=0.4 --set side=8 --every 2 --until 30",
    "ants": "run ants --set ants=3 --until 8",
    "emergency": "run emergency --set bystanders=2 --set victims=1 --until 10",
    "ecosystem": "run ecosystem --set side=5 --set minnows=6 --set pikes=1 --until 4",
    "boxes": "run boxes",
    "sheep-synchronous-naive": "run sheep --set side=4 --set sheep=9 --engine naive "
    "--schedule synchronous --until 4",
    "sheep-by-family": "run sheep --set side=4 --set sheep=6 --engine parallel "
    "--schedule Sheep --until 4",
    "atm-poisson": "run atm --schedule poisson --until 10",
    "depot": "run depot.py --until 10",
    "theatre": "run theatre --set theatres=2 --set emergencies=8 --warmup 6 --until 40",
    "factory": "run factory --set uptime=20 --set batch=3 --every 10 --until 100",
}
SWEEP = "sweep desk.py --vary desks=1,2 --vary engine=event,single --replications 2 --until 20"
COMPARISONS = {
    "compare.json": "compare desk.py --replications 8 --until 20 --margin served=2",
    "steps.json": "compare desk.py --replications 8 --until 20 --steps 1,0.5",
    "set-ups.json": "compare desk.py --replications 8 --until 20 --vary desks=1,2,3 "
    "--better customers=lower --statistic Serve.wait.mean",
}


def evsim(command, *more, status=0):
    done = CliRunner().invoke(main, [*command.split(), *map(str, more)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stdout


def write_json(path, entries):
    """An entry to a line."""
    lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in entries.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def save(case, path):
    if case.saved_by == "script":
        subprocess.run([sys.executable, case.scenario, path, str(case.saved)], check=True)
    elif case.saved_by == "python":
        simulation = case.build()
        if case.saved:
            simulation.run(case.saved)
        save_checkpoint(simulation, path)
    else:
        words = [f"--set={name}={value}" for name, value in case.parameters.items()]
        words += [f"--{k}" if v is True else f"--{k}={v}" for k, v in case.options.items()]
        evsim(f"run {case.scenario} --until {case.saved}", *words, "--checkpoint", path)


def make_checkpoints(folder):
    expected = {}
    for case in CASES:
        save(case, path := folder / f"{case.name}.ckpt")
        expected[case.name] = run_on(load_checkpoint(path), case.until)
        (unbroken := case.build()).run(case.saved)
        assert expected[case.name] == run_on(unbroken, case.until), case.name
    forked, stopped = folder / "hospital-forked.ckpt", folder / "desk-interrupted.ckpt"
    fork = "resume --seed 5 --set care=0.4 --until 40"
    evsim(fork, folder / "hospital.ckpt", "--checkpoint", forked)
    evsim(CTRL_C, "--checkpoint", stopped, status=INTERRUPTED)
    for path, until in ((forked, 60), (stopped, 30)):
        expected[path.stem] = run_on(load_checkpoint(path), until)
    write_json(folder / "expected.json", expected)
    forks = {}
    for name, words in FORKS:
        with TemporaryDirectory() as out:
            until = expected[name]["until"]
            evsim(f"resume {words} --until {until}", folder / f"{name}.ckpt", "--out", out)
            forks[f"{name} {words}"] = summarise(load_run(out))
    write_json(folder / "forks.json", forks)


def make_runs(folder):
    for name, command in RUNS.items():
        evsim(command, "--out", folder / name)
    evsim(CTRL_C, "--out", folder / "desk-interrupted", status=INTERRUPTED)
    with TemporaryDirectory() as scratch:
        evsim("run atm --until 10 --checkpoint", saved := Path(scratch, "atm.ckpt"))
        evsim("resume --seed 4 --set service=1 --until 20", saved, "--out", folder / "atm-forked")
    runs = sorted(folder.iterdir())
    for run in runs:
        if run.name != "boxes":  # Nothing reads the plots, and they are most of the size.
            (run / "series.png").unlink()
    write_json(folder / "expected.json", {run.name: summarise(load_run(run)) for run in runs})


def make_sweeps(folder):
    record, recorded = SweepFolder.record, []

    def record_half(self, key, *rest):
        if len(recorded) == 4:
            raise KeyboardInterrupt
        recorded.append(key)
        record(self, key, *rest)

    evsim(SWEEP, "--workers=1", "--out", folder / "finished")
    with patch.object(SweepFolder, "record", record_half):
        evsim(SWEEP, "--workers=1", "--out", folder / "half-done", status=INTERRUPTED)
    shutil.copy("desk.py", folder)  # A sweep goes on only with the very same text.
    write_json(folder / "commands.json", {"sweep": SWEEP})


def make_comparisons(folder):
    for name, command in COMPARISONS.items():
        with TemporaryDirectory() as out:
            evsim(command, "--workers=1", "--out", out)
            shutil.copy(Path(out, "compare.json"), folder / name)
    shutil.copy("desk.py", folder)
    write_json(folder / "commands.json", COMPARISONS)


def make_all(root):
    makers = {
        f"checkpoint-{CHECKPOINT_FORMAT}": make_checkpoints,
        f"run-{RUN_FORMAT}": make_runs,
        f"sweep-{SWEEP_FORMAT}": make_sweeps,
        f"compare-{COMPARISON_FORMAT}": make_comparisons,
    }
    warnings.simplefilter("ignore", ModelWarning)
    for name, make in makers.items():
        if not (root / name).exists():
            with TemporaryDirectory() as scratch, chdir(MODELS):
                (folder := Path(scratch, name)).mkdir()
                make(folder)
                shutil.copytree(folder, root / name)
            print(f"Wrote {root / name}")


if __name__ == "__main__":
    make_all(Path(sys.argv[1]).resolve() if sys.argv[1:] else STORED)
