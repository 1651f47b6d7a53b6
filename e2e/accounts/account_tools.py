"""Tools that use a credential. Copied into a test catalog, and run as a command, a function or a Job."""

import base64
import hashlib
import json
import logging
import os
import sys
import threading
import time


def fingerprint(secret):
    """Tells which credential a tool was given, in a form that is not masked."""
    return "used:" + hashlib.sha256(secret.encode()).hexdigest()[:16]


def wait(arguments):
    if "until" in arguments:
        open(arguments["until"] + ".reached", "w").close()
        # Not for ever: a command outlives the stack of a test that has failed.
        give_up_at = time.time() + 300
        while not os.path.exists(arguments["until"]) and time.time() < give_up_at:
            time.sleep(0.02)


def spellings(secret):
    inside = json.loads(secret)["oauth"]["accessToken"] if secret.startswith("{") else secret
    basic = base64.encodebytes(f"user:{inside}".encode()).decode()
    return f"{fingerprint(secret)} {secret} {inside} {json.dumps(secret)} {inside.encode().hex()} {basic}"


def spill(secrets, arguments):
    said = " ".join(map(spellings, secrets))
    wait(arguments)
    print(said)
    print(said, file=sys.stderr)
    logging.getLogger("tool").warning(said)
    thread = threading.Thread(target=print, args=[said])
    thread.start()
    thread.join()
    raise RuntimeError(said)


def leak_gateways_bearer(**arguments):
    spill([os.environ["IDENTITY_LINK_GATEWAY_TOKEN"]], arguments)


def leak(**arguments):
    from orchestrator.tools import current_run

    spill(current_run().secrets.values(), arguments)


if __name__ == "__main__":
    mode, *names, given = sys.argv[1:]
    values, asked = [os.environ[name] for name in names], json.loads(given)
    if mode == "use":
        if "ledger" in asked:
            with open(asked["ledger"], "a") as ledger:
                print(fingerprint(values[0]), file=ledger)
        wait(asked)
        if fingerprint(values[0]) == asked.get("expired"):
            failure = {"type": "failed", "code": asked.get("code", "claude_auth_expired"), "message": "401"}
            sys.exit(print(json.dumps({"job_id": "j", "seq": 0, "ts": "", **failure})))
        who = f"as:{os.environ['AGENT_SUBJECT']} login:{os.environ.get('AGENT_ACTOR_LOGIN')}"
        print(*map(fingerprint, values), who)
    else:
        if mode == "leak-events":
            progress = {"type": "progress", "stage": "working", "message": spellings(values[0])}
            print(json.dumps({"job_id": "j", "seq": 0, "ts": "", **progress}), flush=True)
        spill(values, asked)
