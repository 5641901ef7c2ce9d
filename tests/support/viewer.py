"""Asks the real XProf what it makes of a run."""

import json
import shutil
import tempfile

from xprof.convert import raw_to_tool_data


def tool(name, files, **parameters):
    # On copies: XProf caches beside the files, and mixes up selections of hosts.
    with tempfile.TemporaryDirectory() as folder:
        copies = [shutil.copy(file, folder) for file in files]
        data, _ = raw_to_tool_data.xspace_to_tool_data(
            copies, name, {"use_saved_result": False, **parameters}
        )
    assert data is not None, f"XProf's {name} failed"
    return json.loads(data)


def rows(table):
    columns = [column["id"] for column in table["cols"]]
    return [
        dict(zip(columns, (cell["v"] for cell in row["c"]), strict=False))
        for row in table.get("rows", [])
    ]


class Overview:
    def __init__(self, tables):
        self.text = json.dumps(tables)
        self.steps = [row["stepnum"] for row in rows(tables[1])]
        self.figures = tables[1]["p"]
        self.host_count = int(tables[2]["p"]["host_count"])
        self.warnings = [row["message"] for row in rows(tables[-1])]


def overview(files):
    return Overview(tool("overview_page", files))


def step_labels(numbers):
    return [f"train {number}" for number in numbers]
