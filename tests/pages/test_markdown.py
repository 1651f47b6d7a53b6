"""A reply's marks are never shown, however little of the reply has come."""

from orchestrator.web.pages.markdown import prose, unfinished_prose

REPLY = r"""## Your **order**

It is ***late***, so _we_ owe `A-1` \$5 ~~or~~ **and *more***.

| Item | Price |
|---|--:|
| **Kettle** | 5 |

- **One**
- Two
"""


def test_no_beginning_of_a_reply_shows_a_mark():
    shown = [unfinished_prose(REPLY[:length]).striptags() for length in range(len(REPLY) + 1)]

    assert [text for text in shown if set(text) & set("*_`#|\\")] == []
    assert shown[-1] == prose(REPLY).striptags()


def test_what_only_looks_like_a_mark_stays():
    assert unfinished_prose("2 * 3 is in order_id and `a*b`").striptags() == "2 * 3 is in order_id and a*b"
    assert unfinished_prose("```\nx = a**2 <b>") == "<pre><code>x = a**2 &lt;b&gt;</code></pre>\n"
