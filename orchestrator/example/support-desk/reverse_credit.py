"""Undoes issue-credit. A compensating tool is given the `input` and `result` of the call that it undoes."""

import json
import os
import sys

from order_book import Refused, open_book


def main() -> None:
    issued = json.loads(json.loads(sys.argv[-1])["result"])
    try:
        with open_book(os.environ["AGENT_TOOL_DATA_DIR"], os.environ["AGENT_SUBJECT"]) as book:
            credit = book.reverse_credit(issued["credit_id"])
    except Refused as refusal:
        sys.exit(str(refusal))
    print(json.dumps(credit))


if __name__ == "__main__":
    main()
