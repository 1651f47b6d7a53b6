"""A `command` tool: its arguments come as JSON, and it answers with its output and exit status."""

import json
import os
import sys

from order_book import Refused, open_book


def main() -> None:
    arguments = json.loads(sys.argv[-1])
    try:
        with open_book(os.environ["AGENT_TOOL_DATA_DIR"], os.environ["AGENT_SUBJECT"]) as book:
            credit = book.issue_credit(
                os.environ["AGENT_RUN_ID"],
                arguments["order_id"],
                arguments["amount"],
                arguments.get("reason", ""),
            )
    except Refused as refusal:
        sys.exit(str(refusal))
    print(json.dumps(credit))


if __name__ == "__main__":
    main()
