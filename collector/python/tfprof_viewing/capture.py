"""Makes XProf's Capture Profile button do what `tfprof capture` does.

XProf itself would dial a profiler server inside the script, which jobs do not have.
"""

from __future__ import annotations

import json
import re
import subprocess
import threading
from pathlib import Path
from urllib.parse import urlsplit

from werkzeug import Request, Response

# XProf's dialog asks for a server's address, and for levels that a running job cannot change. This
# leaves it the two fields that count. If XProf's page changes, the dialog stays as it is and works.
# The button next to it is for TPUs.
DIALOG_SCRIPT = """<style>capture-kernel { display: none; }</style>
<script>
new MutationObserver(() => {
  const dialog = document.querySelector("capture-profile-dialog:not([data-tfprof])");
  const job = dialog?.querySelector("input[required]");
  const time = dialog?.querySelector("input[type=number]");
  if (!job || !time) return;
  dialog.dataset.tfprof = "";
  for (const part of dialog.querySelector("mat-dialog-content").children)
    part.hidden = !part.contains(job) && !part.contains(time);
  for (const [input, label, value] of [
    [job, "Job name or id, if several are running", "any"],
    [time, "Milliseconds, or 0 for the next 10 steps", "0"],
  ]) {
    const field = input.closest("mat-form-field");
    field.style.width = "24em";
    field.querySelector("mat-label").textContent = label;
    setTimeout(() => {
      input.value = value;
      input.dispatchEvent(new Event("input"));
    });
  }
}).observe(document.body, { childList: true, subtree: true });
</script>"""

_NO_JOB_IN_COPY = (
    "This viewer shows a copy of the profiles, so it cannot reach their job. "
    "Run `tfprof view` on the logs directory of the running job."
)


def _answer(status: int, **content: str) -> Response:
    return Response(json.dumps(content), status, mimetype="application/json")


def _comes_from_our_page(request: Request) -> bool:
    """A browser also sends our cookie for a page that another port of this host has served."""
    origin = request.headers.get("Origin")
    return request.headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none") and (
        origin is None or urlsplit(origin).netloc == request.host
    )


def _as_sentences(output: str) -> str:
    """The last line of a command that has failed gives the reason."""
    text = (output.strip().splitlines() or ["it was interrupted."])[-1]
    text = re.sub(r"^tfprof: ", "", text).replace("with --job", "in the dialog, by its name or id")
    return text[:1].upper() + text[1:]


class Capture:
    def __init__(self, logdir: Path | None, tfprof: Path) -> None:
        self._logdir = logdir
        self._tfprof = tfprof
        self._running = threading.Lock()

    @property
    def is_possible(self) -> bool:
        return self._logdir is not None

    def answer(self, request: Request) -> Response:
        if not _comes_from_our_page(request):
            return _answer(403, error="Only the viewer's own pages may start a capture.")
        if request.method != "POST":
            return _answer(405, error="A capture is started by a POST request.")
        milliseconds = request.args.get("duration", "0")
        if not re.fullmatch(r"[0-9]{1,8}", milliseconds):
            return _answer(400, error="The duration must be a whole number of milliseconds.")
        if not self.is_possible:
            return _answer(409, error=_NO_JOB_IN_COPY)
        if not self._running.acquire(blocking=False):
            return _answer(409, error="A capture is already under way. Wait until it is done.")
        try:
            return self._capture(request.args.get("service_addr", "").strip(), int(milliseconds))
        finally:
            self._running.release()

    def _capture(self, job: str, milliseconds: int) -> Response:
        command = [str(self._tfprof), "capture", str(self._logdir)]
        # Whoever knows the dialog from TensorFlow types an address, such as localhost:6009.
        if job not in ("", "any") and ":" not in job and job.isprintable():
            command.append(f"--job={job}")
        if milliseconds > 0:
            command.append(f"--for={milliseconds}ms")
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
        )
        if result.returncode != 0:
            # With several jobs, the command has listed them below a heading.
            jobs = [line.split()[0] for line in result.stdout.splitlines()[1:] if line.strip()]
            listed = f" They are {', '.join(jobs)}." if jobs else ""
            return _answer(409, error=_as_sentences(result.stderr) + listed)
        return _answer(200, result="The job was captured. Its profile is the newest run.")
