"""A literal run of every sample without its report, which `benchmarks.report` times. Run by `benchmarks.harness`."""

import sys
from pathlib import Path

from repro.backends.opening import EngineOptions
from repro.protocol.profile import load_profile
from repro.protocol.targets import all_targets
from repro.run.pipeline import RunOptions, plan_study, run_study

profile, server, folder = sys.argv[1:]
engines = EngineOptions(servers=(server,))
study = plan_study(
    [name for name, target in all_targets().items() if not target.finetuned], load_profile(profile), engines
)
run_study(study, Path(folder), RunOptions(engines, literal=True))
