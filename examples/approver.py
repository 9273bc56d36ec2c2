#!/usr/bin/env python3
"""A ticket queue for `--approver`, kept in a folder.

    toolcell serve --approver 'python3 approver.py ask QUEUE'    # each question becomes a file
    python3 approver.py answer QUEUE                             # a person works through them

Whoever can write in the folder can approve calls, so make it for that purpose alone.
"""

import argparse
import getpass
import json
import secrets
import signal
import sys
import time
from pathlib import Path


def write_whole(path: Path, text: str) -> None:
    """Renames the file into place, so that nobody reads half of it."""
    draft = path.with_suffix(path.suffix + "~")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def ask(queue: Path) -> None:
    # toolcell sends this when the call no longer waits. Exiting then withdraws the ticket.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    ticket = queue / f"{time.time_ns()}-{secrets.token_hex(4)}.question"
    reply = ticket.with_suffix(".answer")
    try:
        write_whole(ticket, sys.stdin.buffer.read().decode())
        while not reply.exists():
            time.sleep(0.1)
        print(reply.read_text(encoding="utf-8"))
    finally:
        ticket.unlink(missing_ok=True)
        reply.unlink(missing_ok=True)


def answer(queue: Path) -> None:
    for ticket in sorted(queue.glob("*.question")):
        try:
            question = json.loads(ticket.read_bytes())
        except FileNotFoundError:
            continue
        print("\n" + question["message"])
        said = input("Type `yes`, or else a reason for the model: ").strip()
        key = "approve_leak" if question["kind"] == "leak" else "approve"
        reply = {key: said == "yes", "by": getpass.getuser(), "reason": said}
        if ticket.exists():
            write_whole(ticket.with_suffix(".answer"), json.dumps(reply))
        else:
            print("That call no longer waits.")
    print("No question is left.")


def main() -> None:
    parser = argparse.ArgumentParser(description="A ticket queue for toolcell's --approver.")
    parser.add_argument("job", choices=["ask", "answer"])
    parser.add_argument("queue", type=Path, help="a folder that exists")
    arguments = parser.parse_args()
    if not arguments.queue.is_dir():
        parser.error(f"{arguments.queue} is not a folder")
    if arguments.job == "ask":
        ask(arguments.queue)
    else:
        answer(arguments.queue)


if __name__ == "__main__":
    main()
