"""A scripted chat-completions server: in a thread for tests, or `python -m e2e.harness.model --port N`."""

import argparse
import contextlib
import threading

from e2e.harness.replies import text_of
from e2e.providers import chat_rules
from e2e.providers.chat import ChatServer
from e2e.providers.openai_rules import EFFORTS, Model

# OpenAI's rules for a model that reasons only when asked, except that every sampling option is taken.
RULES = Model(EFFORTS, default_effort="none", any_sampling=True)


class ScriptedModel(ChatServer):
    """Takes any key and any model name, and reasons only where a `Reply` gives it `reasoning`."""

    model = "scripted"
    reasoning_field = "reasoning_content"

    def authenticate(self, request):
        pass

    def check(self, request):
        chat_rules.check(request, RULES)

    def reason(self, request, reply):
        return reply.reasoning

    def count(self, request, answer):
        prompt = sum(len(text_of(message)) // 4 + 3 for message in request.messages)
        completion = answer.tokens
        return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}

    def usage(self, request):
        return request.usage

    def head(self, request):
        return {**super().head(request), "model": self.model}


def main() -> None:
    parser = argparse.ArgumentParser(description="Serves the unscripted answers, and records nothing.")
    parser.add_argument("--port", type=int)
    parser.add_argument("--pace", type=float, default=0, help="seconds before each word")
    options = parser.parse_args()
    with ScriptedModel(options.port, record=False, pace=options.pace) as model:
        print(model.url, flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            threading.Event().wait()


if __name__ == "__main__":
    main()
