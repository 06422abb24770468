"""Chromium, driven with as little as can be.

Playwright holds each frame of another site still until it has set that frame up, which a reader's
browser does not. That would count against replay in a frame.
"""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.support.browser import command_line


class DevTools:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process

    def send(self, method: str, session: str | None = None, **parameters: Any) -> dict[str, Any]:
        """The result, which is empty if the command failed."""
        message = {"id": 1, "method": method, "params": parameters}
        if session:
            message["sessionId"] = session
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while True:
            text = b"".join(iter(lambda: self._process.stdout.read(1) or b"\0", b"\0"))
            if "id" in (answer := json.loads(text)):
                return answer.get("result", {})

    def attach(self, target: str) -> str:
        return self.send("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]

    def new_tab(self) -> str:
        """Its session. It has a window of its own, since a tab behind another is slowed down."""
        made = self.send("Target.createTarget", url="about:blank", newWindow=True)
        return self.attach(made["targetId"])

    def frame(self, url: str) -> str:
        """The session of the frame of another site whose address ends with `url`."""
        targets = self.send("Target.getTargets")["targetInfos"]
        return self.attach(next(t["targetId"] for t in targets if t["url"].endswith(url)))

    def until(self, session: str, expression: str) -> Any:
        """The first true value of an expression. A promise is waited for."""
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            options = {"expression": expression, "awaitPromise": True, "returnByValue": True}
            answer = self.send("Runtime.evaluate", session, **options)
            if value := answer.get("result", {}).get("value"):
                return value
            time.sleep(0.1)
        raise SystemExit(f"This never held: {expression}")


@contextmanager
def chromium(profile: Path) -> Iterator[DevTools]:
    # The browser reads commands from descriptor 3, and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *command_line()]
    command += ["--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-extensions"]
    command += ["--remote-debugging-pipe", f"--user-data-dir={profile}", "about:blank"]
    command += ["--disable-back-forward-cache"]  # it would keep old frames at the same address
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield DevTools(process)
        finally:
            process.terminate()
