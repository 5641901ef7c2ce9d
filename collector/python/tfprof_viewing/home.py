"""The first page: a run's report, below the links to that run in TensorBoard."""

from __future__ import annotations

import html
import re
from urllib.parse import urlencode

from tfprof_viewing.runs import Run

# XProf's trace viewer shows no more at once.
_MOST_TRACED_HOSTS = 10

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="data:,">
<style>
  :root {{ color-scheme: light dark; font: 14px system-ui, sans-serif; }}
  body {{ display: flex; flex-direction: column; height: 100vh; margin: 0; }}
  header, nav, form {{ display: flex; flex-wrap: wrap; align-items: center; gap: 6px 14px; }}
  header {{ padding: 8px 16px; border-bottom: 1px solid #8886; }}
  nav {{ flex: 1 1 auto; }}
  select, button {{ max-width: 80vw; padding: 4px 8px; font: inherit; }}
  p {{ margin: 0; padding: 12px 16px; }}
  p:empty {{ display: none; }}
  iframe {{ flex: 1; width: 100%; border: 0; }}
</style>
<header>{header}</header>
<p role="status"></p>
{body}
<script>
  document.querySelector("select")?.addEventListener("change", (event) => {{
    event.target.form.submit();
  }});
  document.querySelector("button")?.addEventListener("click", async ({{ target }}) => {{
    const status = document.querySelector("[role=status]");
    target.disabled = true;
    status.textContent = "Capturing the next 10 steps on all ranks ...";
    try {{
      const reply = await fetch("../data/plugin/profile/capture_profile", {{ method: "POST" }});
      if (reply.ok) return location.assign(".");
      status.textContent = (await reply.json()).error;
    }} catch {{
      status.textContent = "The viewer does not answer. Start `tfprof view` again.";
    }}
    target.disabled = false;
  }});
</script>
</html>
"""


def _label(run: Run) -> str:
    """Spells out a name that tfprof has given, such as 2026_01_31_09_30_00_4711_steps10-20."""
    above, _, name = run.name.rpartition("/")
    parts = re.fullmatch(
        r"(\d{4})_(\d\d)_(\d\d)_(\d\d)_(\d\d)_(\d\d)_(.+)_(steps|window)(.*)", name
    )
    if not parts:
        return run.name
    *time, job, kind, rest = parts.groups()
    steps = f"steps {rest}" if kind == "steps" else "no steps"
    when = "{}-{}-{} {}:{}:{}".format(*time)
    return f"{when}, job {job}, {steps}" + (f", in {above}" if above else "")


def _chooser(runs: list[Run], shown: Run) -> str:
    options = "".join(
        f'<option value="{html.escape(run.name)}"{" selected" * (run is shown)}>'
        f"{html.escape(_label(run))}</option>"
        for run in runs
    )
    return (
        f'<form><label for="run">Run</label><select id="run" name="run">{options}</select></form>'
    )


def _hosts_to_trace(run: Run) -> list[str]:
    """Those that the findings blame come first."""
    summary = run.summary()
    files = {host.get("name"): host.get("file") for host in summary.get("hosts", [])}
    blamed = {files.get(finding.get("host")) for finding in summary.get("findings", [])}
    hosts = sorted(run.hosts, key=lambda host: f"{host}.xplane.pb" not in blamed)
    return hosts[:_MOST_TRACED_HOSTS]


def _links(run: Run) -> str:
    hosts = _hosts_to_trace(run)
    all_hosts = {"host": "ALL_HOSTS" if len(hosts) > 1 else hosts[0]}
    pages = [
        ("Overview", "overview_page", all_hosts),
        ("Trace viewer", "trace_viewer@", {"hosts": ",".join(hosts)}),
        ("Input pipeline", "input_pipeline_analyzer", all_hosts),
        ("Ops", "framework_op_stats", all_hosts),
        ("Memory", "memory_profile", {"host": hosts[0]}),
    ]
    if any(host.get("gpus") for host in run.summary().get("hosts", [])):
        pages.insert(4, ("Kernels", "kernel_stats", all_hosts))
    links = "".join(
        f'<a target="_blank" href="../?{html.escape(query)}#profile">{text}</a>'
        for text, tool, chosen in pages
        for query in [urlencode({"run": run.name, "tag": tool, **chosen})]
    )
    return f"<nav>In TensorBoard: {links}</nav>"


def page(runs: list[Run], wanted: str | None, can_capture: bool) -> str:
    """Shows the run that is wanted, or else the newest."""
    button = "<button>Capture the running job</button>" if can_capture else ""
    if not runs:
        body = "<p>There is no profile yet. Capture one now, or reload this page later.</p>"
        return _PAGE.format(title="tfprof", header=button, body=body)
    shown = next((run for run in runs if run.name == wanted), runs[0])
    source = html.escape("report?" + urlencode({"run": shown.name}))
    body = f'<iframe title="Report" src="{source}"></iframe>'
    if wanted not in (None, shown.name):
        body = "<p>That run is no longer there, so this is the newest one.</p>" + body
    return _PAGE.format(
        title=html.escape(f"tfprof: {_label(shown)}"),
        header=_chooser(runs, shown) + _links(shown) + button,
        body=body,
    )
