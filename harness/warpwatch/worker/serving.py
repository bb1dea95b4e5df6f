"""Answers one supervisor over the standard streams, until they close."""

import faulthandler
import json
import os
import resource
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from warpwatch.worker.protocol import REPLY_MARK


class Server:
    def __init__(self) -> None:
        # Benchmarks get other streams, so that what they print or read is not on the channel.
        self._requests, self._replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        faulthandler.enable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")  # short of memory, Linux should choose this process

    def serve(self, reply_to: Callable[[str, dict[str, Any]], dict[str, Any]], news: Callable[[], Any] = dict) -> None:
        """A request that has no number gets no reply. Each reply carries the news since the last."""
        pid = os.getpid()
        for line in self._requests:
            request = json.loads(line)
            reply = reply_to(request["call"], request["arguments"])
            if os.getpid() != pid:
                os._exit(0)  # a benchmark forked, and its child came back here
            with suppress(OSError, ValueError):
                sys.stdout.flush()
            if "number" in request:
                text = json.dumps({"number": request["number"], **reply, "news": news()}, default=asdict)
                self._replies.write(REPLY_MARK + text.encode() + b"\n")
                self._replies.flush()

    def close(self) -> None:
        self._requests.close()
        self._replies.close()
