"""Reads runs with TensorFlow's own schema, so that nothing of ours checks itself."""

import importlib.util
import json
import re
import shutil
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@cache
def _schema():
    # Importing TensorFlow itself would take seconds, and clash with XProf's library.
    package = Path(importlib.util.find_spec("tensorflow").origin).parent
    spec = importlib.util.spec_from_file_location(
        "xplane_pb2", package / "tsl/profiler/protobuf/xplane_pb2.py"
    )
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def read_space(path):
    return _schema().XSpace.FromString(Path(path).read_bytes())


@dataclass
class Event:
    rank: int | None
    line: str
    name: str
    start_ns: int
    end_ns: int
    stats: dict


def host_plane(space):
    (plane,) = (plane for plane in space.planes if plane.name == "/host:CPU")
    return plane


def read_events(path):
    """Those of the threads and the counters, without the steps invented for XProf's overview."""
    planes = [plane for plane in read_space(path).planes if plane.name.startswith("/host:CPU")]
    return [event for plane in planes for event in events_in(plane) if "derived:" not in event.line]


def renamed_copy(run, folder, rename):
    """A copy of the run in `folder`/run, whose hosts' events have other names."""
    copy = shutil.copytree(run.folder, folder / "run")
    for file in copy.glob("*.xplane.pb"):
        space = read_space(file)
        for entry in host_plane(space).event_metadata.values():
            entry.name = rename(entry.name)
        file.write_bytes(space.SerializeToString())
    return copy


def read_gpus(path):
    """The events of each GPU's plane, without those that tfprof has derived."""
    return {
        plane.name: [event for event in events_in(plane) if event.rank is not None]
        for plane in read_space(path).planes
        if plane.name.startswith("/device:GPU:")
    }


def events_in(plane):
    names = {key: entry.name for key, entry in plane.stat_metadata.items()}

    def value_of(stat):
        value = getattr(stat, stat.WhichOneof("value"))
        return names[value] if stat.HasField("ref_value") else value

    events = []
    for line in plane.lines:
        rank = re.search(r"rank (\d+)", line.name)
        for event in line.events:
            start_ps = line.timestamp_ns * 1000 + event.offset_ps
            events.append(
                Event(
                    rank=int(rank[1]) if rank else None,
                    line=line.name,
                    name=plane.event_metadata[event.metadata_id].name,
                    start_ns=start_ps // 1000,
                    end_ns=(start_ps + event.duration_ps) // 1000,
                    stats={names[stat.metadata_id]: value_of(stat) for stat in event.stats},
                )
            )
    return events


def count_ops(events):
    """Ops, named "scope/op:Type", and the stages of tf.data, without tfprof's own input waits."""
    pattern = r"[^:\s]+:(?!DataLoader)\w+|Iterator::.*"
    return Counter(event.name for event in events if re.fullmatch(pattern, event.name))


class Run:
    def __init__(self, folder):
        self.folder = folder
        self.summary = json.loads((folder / "summary.json").read_text())
        self.files = sorted(folder.glob("*.xplane.pb"))
        self.events = [event for file in self.files for event in read_events(file)]
        self.gpu_events = [
            event for file in self.files for events in read_gpus(file).values() for event in events
        ]
        self.kernels = [event for event in self.gpu_events if "kernel_details" in event.stats]

    def events_of(self, rank):
        return [event for event in self.events if event.rank == rank]

    def steps_of(self, rank):
        return [event for event in self.events_of(rank) if "step_num" in event.stats]

    def step_numbers(self, rank=0):
        return [step.stats["step_num"] for step in self.steps_of(rank)]

    def clock_of(self, host):
        return next(entry["clock"] for entry in self.summary["hosts"] if entry["name"] == host)


def run_folders(logdir):
    return sorted((logdir / "plugins" / "profile").glob("*"))


def runs_in(logdir):
    runs = [Run(folder) for folder in run_folders(logdir)]
    return sorted(runs, key=lambda run: run.summary["steps"]["first"])


def only_run(logdir):
    (run,) = runs_in(logdir)
    return run
