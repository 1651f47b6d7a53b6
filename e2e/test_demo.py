"""`make demo`, without its pauses."""

import re
import subprocess
import sys

import psutil

from scripts.servers import ROOT


def test_the_ticket_ends_with_each_message_answered_once_and_the_refund_paid_once(monkeypatch):
    monkeypatch.setenv("AGENT_DATABASE_URL", "not for the demo")
    monkeypatch.setenv("COLUMNS", "200")
    command = [sys.executable, "-m", "scripts.demo", "--pause", "0"]

    played = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert played.returncode == 0, played.stdout + played.stderr
    story, _, record = played.stdout.partition("The record")
    assert re.search(r"kill -9 +API \(pid \d+\), worker \(pid \d+\), Temporal \(pid \d+\)", story)
    assert re.findall(r"^ *(\d) ", record, re.MULTILINE) == list("123456789")
    assert record.count("Paid $180.00") == record.count("the parcel is lost") == 1
    assert len(re.findall(r"^ +yes ", record, re.MULTILINE)) == 3
    assert not [pid for pid in re.findall(r"pid (\d+)", story) if psutil.pid_exists(int(pid))]
