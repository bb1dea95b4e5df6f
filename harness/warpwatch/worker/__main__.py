"""Serves one supervisor over the standard streams, until they close."""

import faulthandler
import json
import os
import resource
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from warpwatch.worker.failures import as_case_error
from warpwatch.worker.protocol import REPLY_MARK, Settings
from warpwatch.worker.service import Service


def main(suite: Path) -> None:
    # Benchmarks get other streams, so that what they print or read is not on the channel.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")  # short of memory, Linux should choose this process
    pid = os.getpid()
    service = Service(suite, Settings.from_environment())
    for line in requests:
        request = json.loads(line)
        try:
            reply = {"value": service.answer(request["call"], request["arguments"])}
        except BaseException as error:  # a benchmark may raise anything, SystemExit too
            reply = {"error": as_case_error(error, suite).fields()}
        if os.getpid() != pid:
            os._exit(0)  # a benchmark forked, and its child came back here
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        replies.write(REPLY_MARK + json.dumps({"number": request["number"], **reply}, default=asdict).encode() + b"\n")
        replies.flush()
    try:
        service.close()
    finally:
        os._exit(0)  # a benchmark's threads must not keep it alive


if __name__ == "__main__":
    main(Path(sys.argv[1]))
