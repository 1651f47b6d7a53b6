"""The examples of docs/protocols.md, run as they stand."""

from e2e.harness.clients import run_script
from e2e.test_docs import examples, shell

PAGE = "docs/protocols.md"
ANSWER = "echo: Where is my order A-1001?"


def test_each_protocols_example_gets_the_answer(stack, monkeypatch, capsys, tmp_path):
    def written_in(language):
        found = [each for each in examples(PAGE, language) if "AGENT_TOKEN" in each]
        return [each.replace("http://127.0.0.1:8081", stack.url) for each in found]

    monkeypatch.setenv("AGENT_TOKEN", token := stack.customer.token)
    printed = [shell(f"AGENT_TOKEN={token}\n{each}", tmp_path) for each in written_in("sh")]
    printed += map(run_script, written_in("js"))
    for example in written_in("python"):
        exec(example, {})
        printed.append(capsys.readouterr().out)

    assert [ANSWER in each for each in printed] == [True] * 6, printed
