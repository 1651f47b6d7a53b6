"""A command that publishes a page, or rewrites the one that its continuation names. It keeps a book."""

import json
import os
import re
import sys

book, *given = sys.argv[1:]
page, text = re.fullmatch(r"(?:<!-- continuation: (\S+) -->\n\n)?(.*)", given[-1], re.DOTALL).groups()
done, page = "Updated" if page else "Published", page or os.environ["AGENT_RUN_ID"]
with open(book, "ab", buffering=0) as lines:
    lines.write(json.dumps({"page": page, "text": text, "given": given}).encode() + b"\n")
print(f"<!-- continuation: {page} -->\n\n{text}\n\n---\n{done}.")
