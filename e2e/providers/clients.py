"""The least code that holds a conversation through each real SDK, to test the stand-ins themselves.

`send` adds the reply to `history` as the provider's docs say to, and answers each call in it with "done".
"""

import json
from dataclasses import dataclass

import anthropic
import boto3
import botocore.config
import botocore.exceptions
import openai
from google import genai

from e2e import providers

SCHEMA = {"type": "object", "properties": {"label": {"type": "string"}}}
SYSTEM = "Be brief."
ERRORS = (openai.APIError, anthropic.APIError, genai.errors.APIError, botocore.exceptions.ClientError)


@dataclass
class Seen:
    text: str
    finish: str
    input_tokens: int
    output_tokens: int


def connect(provider, key=None):
    kinds = {
        providers.OpenAI: ResponsesClient,
        providers.Azure: ResponsesClient,
        providers.Anthropic: AnthropicClient,
        providers.Gemini: GeminiClient,
        providers.Bedrock: BedrockClient,
    }
    return kinds.get(type(provider), ChatClient)(provider, key)


class Client:
    def __init__(self, provider, key=None):
        self.sdk = self.connect(provider, key or provider.key)
        self.model = provider.model
        self.tools = {"count": SCHEMA}
        self.history = []

    def say(self, text):
        self.history.append({"role": "user", "content": text})
        return self


class ChatClient(Client):
    def connect(self, provider, key):
        if isinstance(provider, providers.Azure):
            version = "2025-04-01-preview"
            return openai.AzureOpenAI(
                azure_endpoint=provider.url, api_key=key, api_version=version, max_retries=0
            )
        return openai.OpenAI(base_url=provider.url, api_key=key, max_retries=0)

    def send(self, stream=False, **options):
        functions = [{"name": name, "parameters": schema} for name, schema in self.tools.items()]
        response = self.sdk.chat.completions.create(
            model=self.model,
            messages=[{"role": "system", "content": SYSTEM}, *self.history],
            tools=[{"type": "function", "function": each} for each in functions] or openai.omit,
            stream=stream,
            extra_body=options,
        )
        message, finish, usage = {}, None, None
        for chunk in response if stream else [response]:
            usage = chunk.usage or usage
            for choice in chunk.choices:
                finish = choice.finish_reason
                _merge(message, (choice.delta if stream else choice.message).to_dict())
        self.history.append(message)
        for call in message.get("tool_calls", ()):
            self.history.append({"role": "tool", "tool_call_id": call["id"], "content": "done"})
        counts = (usage.prompt_tokens, usage.total_tokens - usage.prompt_tokens) if usage else (0, 0)
        return Seen(message.get("content") or "", finish, *counts)


def _merge(message, delta):
    for call in delta.pop("tool_calls", ()):
        call.pop("index", None)
        if "id" in call:
            message.setdefault("tool_calls", []).append(call)
        else:
            message["tool_calls"][-1]["function"]["arguments"] += call["function"]["arguments"]
    for key, value in delta.items():
        if value is not None:
            message[key] = message[key] + value if key in message else value


class ResponsesClient(ChatClient):
    def send(self, stream=False, **options):
        tools = [
            {"type": "function", "name": name, "parameters": schema, "strict": False}
            for name, schema in self.tools.items()
        ]
        request = {"model": self.model, "instructions": SYSTEM, "input": self.history, "store": False}
        request["extra_body"] = {"tools": tools} | options
        if stream:
            with self.sdk.responses.stream(**request) as events:
                response = list(events)[-1].response
        else:
            response = self.sdk.responses.create(**request)
        self.history += [item.to_dict() for item in response.output]
        for item in self.history[len(self.history) - len(response.output) :]:
            # The SDK's stream helper adds these two, which the API does not take back.
            for each in (item, *item.get("content", ())):
                each.pop("parsed_arguments" if each is item else "parsed", None)
            if item["type"] == "function_call":
                self.history.append(
                    {"type": "function_call_output", "call_id": item["call_id"], "output": "done"}
                )
        return Seen(
            response.output_text, response.status, response.usage.input_tokens, response.usage.output_tokens
        )


class AnthropicClient(Client):
    def connect(self, provider, key):
        return anthropic.Anthropic(base_url=provider.url, api_key=key, max_retries=0)

    def send(self, stream=False, betas=None, **options):
        request = {
            "model": self.model,
            "max_tokens": 2000,
            "system": SYSTEM,
            "messages": self.history,
            "tools": [{"name": name, "input_schema": schema} for name, schema in self.tools.items()],
            "extra_body": options,
            "extra_headers": betas and {"anthropic-beta": betas},
        }
        if stream:
            with self.sdk.messages.stream(**request) as events:
                message = events.get_final_message()
        else:
            message = self.sdk.messages.create(**request)
        self.history.append({"role": "assistant", "content": message.content})
        if calls := [block.id for block in message.content if block.type == "tool_use"]:
            self.say([{"type": "tool_result", "tool_use_id": call, "content": "done"} for call in calls])
        text, usage = "".join(block.text for block in message.content if block.type == "text"), message.usage
        read = usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens
        return Seen(text, message.stop_reason, read, usage.output_tokens)


class GeminiClient(Client):
    def connect(self, provider, key):
        return genai.Client(vertexai=False, api_key=key, http_options={"base_url": provider.url})

    def say(self, text):
        self.history.append({"role": "user", "parts": [{"text": text}]})
        return self

    def send(self, stream=False, schema_field="parameters_json_schema", **options):
        functions = [{"name": name, schema_field: schema} for name, schema in self.tools.items()]
        config = {"system_instruction": SYSTEM, "tools": [{"function_declarations": functions}], **options}
        request = {"model": self.model, "contents": self.history, "config": config}
        models = self.sdk.models
        chunks = (
            list(models.generate_content_stream(**request))
            if stream
            else [models.generate_content(**request)]
        )
        parts = [part for chunk in chunks for part in chunk.parts or ()]
        self.history.append(
            {"role": "model", "parts": [part.model_dump(exclude_none=True) for part in parts]}
        )
        if calls := [part.function_call for part in parts if part.function_call]:
            results = [{"id": call.id, "name": call.name, "response": {"output": "done"}} for call in calls]
            self.history.append({"role": "user", "parts": [{"function_response": each} for each in results]})
        text, usage = (
            "".join(part.text or "" for part in parts if not part.thought),
            chunks[-1].usage_metadata,
        )
        written = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
        return Seen(text, chunks[-1].candidates[0].finish_reason.value, usage.prompt_token_count, written)


class BedrockClient(Client):
    def connect(self, provider, key):
        return boto3.client(
            "bedrock-runtime",
            endpoint_url=provider.url,
            region_name="us-east-1",
            aws_access_key_id=key,
            aws_secret_access_key="unchecked",
            config=botocore.config.Config(retries={"total_max_attempts": 1}),
        )

    def say(self, text):
        return super().say([{"text": text}])

    def send(self, stream=False, **options):
        request = {"modelId": self.model, "system": [{"text": SYSTEM}], "messages": self.history, **options}
        if specs := [{"name": name, "inputSchema": {"json": schema}} for name, schema in self.tools.items()]:
            request.setdefault("toolConfig", {"tools": [{"toolSpec": spec} for spec in specs]})
        response = _collect(self.sdk.converse_stream(**request)) if stream else self.sdk.converse(**request)
        content, usage = response["output"]["message"]["content"], response["usage"]
        self.history.append({"role": "assistant", "content": content})
        if calls := [block["toolUse"]["toolUseId"] for block in content if "toolUse" in block]:
            super().say(
                [{"toolResult": {"toolUseId": call, "content": [{"text": "done"}]}} for call in calls]
            )
        read = usage["inputTokens"] + usage["cacheReadInputTokens"] + usage["cacheWriteInputTokens"]
        return Seen(
            "".join(block.get("text", "") for block in content),
            response["stopReason"],
            read,
            usage["outputTokens"],
        )


def _collect(response):
    """Puts a stream's events together as `converse` would have answered, which boto3 has no helper for."""
    content, fields, whole = [], {}, {}
    for event in response["stream"]:
        [(name, value)] = event.items()
        if name in ("contentBlockStart", "contentBlockDelta"):
            [(kind, piece)] = (value.get("start") or value["delta"]).items()
            _merge(fields, {"text": piece} if kind == "text" else piece)
        elif name == "contentBlockStop":
            if kind == "toolUse":
                fields["input"] = json.loads(fields["input"] or "{}")
            elif "signature" in fields:
                fields = {"reasoningText": {"text": ""} | fields}
            content.append(fields if kind == "text" else {kind: fields})
            fields = {}
        else:
            whole |= value
    return whole | {"output": {"message": {"content": content}}}
