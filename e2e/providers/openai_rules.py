"""OpenAI's models, and the rules that its two APIs share."""

import re
from dataclasses import dataclass

from e2e.providers.refusal import RuleError, unknown
from e2e.providers.schemas import openai_problem

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
NAME = re.compile(r"[a-zA-Z0-9_-]+")
MAX_TOOLS = 128


@dataclass(frozen=True)
class Model:
    efforts: tuple = ()
    """The levels of reasoning effort that it takes. It has none if it cannot reason."""
    default_effort: str = "none"
    any_sampling: bool = False

    def reasons(self, effort):
        return (effort or self.default_effort) != "none"


MODELS = {
    "gpt-4": Model(any_sampling=True),
    "gpt-5.4": Model(("none", "low", "medium", "high", "xhigh")),
    "gpt-5.6": Model(("none", "low", "medium", "high", "xhigh", "max"), "medium"),
    "gpt-6": Model(("low", "medium", "high", "xhigh", "max"), "medium"),
}
"""By the start of the name. `gpt-6` stands for the Astra models, which always reason."""


def find_model(name):
    for prefix, model in MODELS.items():
        if name.startswith(prefix):
            return model
    message = f"The model `{name}` does not exist or you do not have access to it."
    raise RuleError(message, 404, code="model_not_found")


def invalid(param, why, code):
    return RuleError(f"Invalid '{param}': {why}", param=param, code=code)


def unsupported(param, advice=""):
    message = f"Unsupported parameter: '{param}' is not supported with this model.{advice}"
    return RuleError(message, param=param, code="unsupported_parameter")


def check_members(value, known, at=""):
    if name := unknown(value, known):
        raise RuleError(f"Unknown parameter: '{at}{name}'.", param=at + name, code="unknown_parameter")


def require(value, *members, at=""):
    for name in members:
        if value.get(name) is None:
            message = f"Missing required parameter: '{at}{name}'."
            raise RuleError(message, param=at + name, code="missing_required_parameter")


def check_choice(value, allowed, param):
    if value not in allowed:
        message = f"Invalid value: '{value}'. Supported values are: {_listed(allowed)}."
        raise RuleError(message, param=param, code="invalid_value")


def check_length(text, limit, param):
    if not text:
        why = "empty string. Expected a string with minimum length 1, but got an empty string instead."
        raise invalid(param, why, "empty_string")
    if len(text) > limit:
        why = f"maximum length {limit}, but got a string with length {len(text)} instead."
        raise invalid(param, f"string too long. Expected a string with {why}", "string_above_max_length")


def check_count(items, limit, param):
    if len(items) > limit:
        why = f"maximum length {limit}, but got an array with length {len(items)} instead."
        raise invalid(param, f"array too long. Expected an array with {why}", "array_above_max_length")


def check_range(body, param, low, high=None):
    if (value := body.get(param)) is None:
        return
    kind = "integer" if high is None else "decimal"
    if value < low:
        why = f"{kind} below minimum value. Expected a value >= {low}, but got {value} instead."
        raise invalid(param, why, f"{kind}_below_min_value")
    if high is not None and value > high:
        why = f"{kind} above maximum value. Expected a value <= {high}, but got {value} instead."
        raise invalid(param, why, f"{kind}_above_max_value")


def check_name(name, param):
    check_length(name, 64, param)
    if not NAME.fullmatch(name):
        why = f"string does not match pattern. Expected a string that matches the pattern '^{NAME.pattern}$'."
        raise invalid(param, why, "invalid_value")


def check_function(function, at):
    require(function, "name", at=at)
    check_name(function["name"], f"{at}name")
    schema = function.get("parameters")
    if schema and (problem := openai_problem(schema, function.get("strict"))):
        message = f"Invalid schema for function '{function['name']}': {problem}"
        raise RuleError(message, param=f"{at}parameters", code="invalid_function_parameters")


def check_output_schema(spec, at):
    require(spec, "name", at=at)
    check_name(spec["name"], f"{at}name")
    if spec.get("strict") and (problem := openai_problem(spec["schema"], strict=True)):
        message = f"Invalid schema for response_format '{spec['name']}': {problem}"
        raise RuleError(message, param=f"{at}schema", code="invalid_json_schema")


def check_effort(effort, model, param):
    if effort is None:
        return
    if not model.efforts:
        raise unsupported(param)
    check_choice(effort, EFFORTS, param)
    if effort not in model.efforts:
        raise _unsupported_value(param, effort, model.efforts)


def check_verbosity(verbosity, model, param):
    if verbosity is not None:
        check_choice(verbosity, ("low", "medium", "high"), param)
        if verbosity != "medium" and not model.efforts:
            raise _unsupported_value(param, verbosity, ("medium",))


def check_common(body):
    check_range(body, "temperature", 0, 2)
    check_range(body, "top_p", 0, 1)
    if body.get("prompt_cache_key"):
        check_length(body["prompt_cache_key"], 64, "prompt_cache_key")


def _unsupported_value(param, value, allowed):
    message = f"Unsupported value: '{param}' does not support '{value}' with this model."
    return RuleError(
        f"{message} Supported values are: {_listed(allowed)}.", param=param, code="unsupported_value"
    )


def _listed(values):
    *rest, last = (f"'{value}'" for value in values)
    return f"{', '.join(rest)}, and {last}" if rest else last
