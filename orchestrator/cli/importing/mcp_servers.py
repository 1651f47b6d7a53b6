"""An editor's or a chat app's MCP settings: an McpServer for each server, with its secrets left behind."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from engines.loop.values import Json
from orchestrator.catalog.entries import EnvVar
from orchestrator.catalog.programs import validate_command
from orchestrator.cli.importing.plan import Draft, NotImportable, Plan, manifest_names, variable_name
from orchestrator.cli.importing.secrecy import holds_secret, is_harmless, secret_argument
from orchestrator.errors import OrchestratorError
from orchestrator.runners.headers import OWN_VARIABLES

_REFERENCE = re.compile(r"\$\{([^{}]+)\}")
_WITH_DEFAULT = re.compile(r"\$\{(\w+):-([^{}]+)\}")
_RELATIVE = re.compile(r"\.\.?(/|$)")
_EDITORS = (".vscode", ".cursor", ".gemini", ".roo")
_SCHEME = re.compile(r"(bearer|basic|token) +", re.IGNORECASE)


class _Server(BaseModel):
    model_config = ConfigDict(extra="allow", alias_generator=to_camel, coerce_numbers_to_str=True)

    type: str = Field("", validation_alias=AliasChoices("type", "transport", "transportType"))
    description: str = ""
    disabled: bool = False
    enabled: bool = True
    url: str = Field("", validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[str, str | None] = {}
    command: str = ""
    args: list[str] = []
    env: dict[str, str | bool | None] = {}
    env_file: str = ""
    cwd: str = ""
    only: list[str] = Field(["*"], validation_alias=AliasChoices("tools", "includeTools"))
    hidden: list[str] = Field([], validation_alias=AliasChoices("disabledTools", "excludeTools"))


def find(settings: Json) -> Any:
    """The servers, where Claude and Cursor, VS Code's mcp.json or its settings.json keep them. Or None."""
    nested = settings["mcp"] if isinstance(settings.get("mcp"), dict) else {}
    found = settings.get("mcpServers"), settings.get("servers"), nested.get("servers")
    return next((each for each in found if each is not None), settings.get("mcp.servers"))


def add(plan: Plan, servers: Any) -> None:
    if not servers or not isinstance(servers, dict):
        raise OrchestratorError(f'{plan.source} lists no server, as in {{"mcpServers": {{"wiki": {{…}}}}}}.')
    names = _names(servers)
    for key, fields in servers.items():
        draft = Draft("McpServer", names[key])
        try:
            _Conversion(plan, draft, key).fill(_parse(fields))
        except NotImportable as error:
            plan.left_out.append(f'"{key}": {error}')
        else:
            plan.drafts.append(draft)
    plan.check += " --connect"


def lacking(servers: Any, known: Container[str]) -> list[str]:
    """The keys of the enabled servers that have no manifest of the name that `add` would give them."""
    keys = []
    for key, name in _names(servers).items() if isinstance(servers, dict) else ():
        with suppress(NotImportable):
            server = _parse(servers[key])
            if (server.command or server.url) and server.enabled and not (server.disabled or name in known):
                keys.append(key)
    return keys


def _names(servers: Json) -> dict[str, str]:
    return manifest_names(servers, "server", underscores=False, longest=32)


def _parse(fields: Any) -> _Server:
    if not isinstance(fields, dict):
        raise NotImportable("It must be an object, with a command or a url.")
    try:
        return _Server.model_validate({key: value for key, value in fields.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise NotImportable(f'"{first["loc"][0]}" is wrong. {first["msg"]}.') from None


class _Conversion:
    def __init__(self, plan: Plan, draft: Draft, key: str) -> None:
        self._plan, self._draft, self._key = plan, draft, key
        here = plan.source.parent.resolve()
        self._workspace = here.parent if here.name in _EDITORS else here

    def fill(self, server: _Server) -> None:
        if server.disabled or not server.enabled:
            raise NotImportable("It is disabled.")
        spec = self._draft.spec
        if server.description and not holds_secret(server.description):
            spec["description"] = server.description
        if server.command:
            spec |= self._stdio(server)
        elif server.url:
            headers = {name: value for name, value in server.headers.items() if value is not None}
            spec |= self._http(server.url, headers, server.type)
        else:
            raise NotImportable("It has no command and no url.")
        if "*" not in server.only:
            listed = [{"name": name} for name in server.only if name not in server.hidden]
            spec |= {"onlyListed": True, "tools": listed}
        elif server.hidden:
            spec["tools"] = [{"name": name, "allowedRoles": []} for name in server.hidden]
        if unused := [f'"{key}"' for key, value in (server.model_extra or {}).items() if value]:
            self._draft.notices.append(f'"{self._key}": Not used: {", ".join(unused)}.')
        self._draft.notices.append("These tools run without asking. To be asked, add `approval: always`.")

    def _http(self, url: str, headers: dict[str, str], transport: str = "") -> Json:
        url = self._expand(url.strip())
        if transport.lower() == "sse" or (
            not transport and url.partition("?")[0].rstrip("/").endswith("/sse")
        ):
            raise NotImportable("The HTTP+SSE transport is unsupported. Give its streamable HTTP endpoint.")
        if holds_secret(url) or _REFERENCE.search(url):
            raise NotImportable(
                "Its url holds a variable or what may be a secret, and a url is logged. "
                "Move that to headers, or write the manifest."
            )
        values = {name: self._value(name, value, "the header") for name, value in headers.items()}
        return {"url": url, "headers": values} if values else {"url": url}

    def _stdio(self, server: _Server) -> Json:
        command, env = self._command(server), self._environment(server)
        if bridged := _bridged(command, env):
            return self._http(*bridged)
        if os.path.basename(command[0]) in ("docker", "podman"):
            _move_docker_variables(command, env)
        self._refuse_secrets(command, env)
        values = [{"name": name, "value": self._value(name, value, "env")} for name, value in env.items()]
        command = self._in_its_folder(command, server.cwd, env)
        return {"command": command, "env": values} if values else {"command": command}

    def _command(self, server: _Server) -> list[str]:
        words = [server.command, *server.args]
        if not server.args and not os.path.exists(self._workspace / self._expand(server.command)):
            try:
                words = shlex.split(server.command) or words  # Cursor takes a whole line as the command.
            except ValueError as error:
                raise NotImportable(f"Its command cannot be split into words: {error}.") from None
        match [word.lower() for word in words]:
            case ["cmd" | "cmd.exe", "/c", _, *_]:
                del words[:2]
        return [self._expand(word) for word in words]

    def _environment(self, server: _Server) -> dict[str, str]:
        path = self._path(server.env_file)
        if server.env_file and not os.path.isfile(path):
            self._draft.notices.append(
                f'"{self._key}": Its envFile does not exist. Add its variables to env.'
            )
        try:
            saved = dotenv_values(path, encoding="utf-8-sig") if server.env_file else {}
        except (OSError, UnicodeDecodeError):
            raise NotImportable("Its envFile cannot be read as UTF-8 text.") from None
        return {
            name: str(value).lower() if isinstance(value, bool) else value
            for name, value in {**saved, **server.env}.items()
            if value is not None
        }

    def _refuse_secrets(self, command: list[str], env: dict[str, str]) -> None:
        withheld = [value for name, value in env.items() if len(value) >= 8 and not is_harmless(name, value)]
        # A file's name may look as random as it likes.
        words = ["" if "/" in word and os.path.exists(self._workspace / word) else word for word in command]
        position = secret_argument(words)
        for at, word in enumerate(words):
            if position is None and (_REFERENCE.search(word) or word.rpartition("=")[2] in withheld):
                position = at
        if position is not None:
            raise NotImportable(
                f"{f'Argument {position}' if position else 'Its command'} holds a variable or what may be a "
                "secret, and other users can see a command. Pass it under env, or write the manifest."
            )

    def _in_its_folder(self, command: list[str], cwd: str, env: dict[str, str]) -> list[str]:
        """An editor starts a server in the workspace, and we would start it in the manifest's folder."""
        folder = self._path(cwd)
        words = [word.rpartition("=")[2] for word in command]
        names_files = any(map(_RELATIVE.match, (*words, *env.values()))) or any(
            word and word[0] != "/" and os.path.exists(folder / word) for word in words
        )
        runs_project = command[1:2] in (["run"], ["-m"]) and command[0] not in ("docker", "podman")
        if not (cwd or names_files or runs_project) or self._plan.relative(folder) == ".":
            return command
        if not os.path.isdir(folder):
            raise NotImportable("Its cwd does not exist.")
        # Behind `env`, the catalog's own check would not see these.
        search_path = [EnvVar(name="PATH", value=self._expand(env["PATH"]))] if env.get("PATH") else []
        if mistakes := list(validate_command(tuple(command), folder, search_path)):
            raise NotImportable(" ".join(mistakes))
        if command[0] in ("python", "python3") and not shutil.which(command[0]):
            command[0] = sys.executable
        return ["env", "-C", self._plan.relative(folder), *command]

    def _path(self, text: str) -> Path:
        return self._workspace / os.path.expanduser(self._expand(text))

    def _expand(self, text: str) -> str:
        """Fill in the editor's variables that are paths, and those that have a default."""
        for name, _ in _WITH_DEFAULT.findall(text):
            self._draft.notices.append(
                f'"{self._key}": The variable {name} is not read. Its default is used.'
            )
        text = _WITH_DEFAULT.sub(r"\2", text)
        known = dict.fromkeys(("workspaceFolder", "workspaceRoot", "cwd"), str(self._workspace))
        known |= dict.fromkeys(("userHome", "HOME", "env:HOME"), str(Path.home()))
        known |= {"workspaceFolderBasename": self._workspace.name, "pathSeparator": "/", "/": "/"}
        known |= dict.fromkeys(("PATH", "env:PATH"), os.environ.get("PATH", os.defpath))
        return _REFERENCE.sub(lambda found: known.get(found[1], found[0]), text)

    def _value(self, name: str, value: str, where: str) -> str:
        """What the manifest says in place of a value: the value, or a variable for the user to set."""
        value = value if _WITH_DEFAULT.search(value) else self._expand(value)
        if is_harmless(name, value) and not _REFERENCE.search(value):
            return value
        scheme = found[0] if (found := _SCHEME.match(value)) else ""
        words = variable_name(name).removeprefix(OWN_VARIABLES)
        server = variable_name(self._draft.name)
        variable = OWN_VARIABLES + (words if words.startswith(f"{server}_") else f"{server}_{words}")
        after = f', after "{scheme.strip()}"' if scheme else ""
        meaning = f'the value of {where} {name} of "{self._key}"{after}'
        return f"{scheme}${{{self._plan.add_variable(self._draft, variable, meaning)}}}"


def _bridged(command: list[str], env: dict[str, str]) -> tuple[str, dict[str, str]] | None:
    """The URL and headers behind `mcp-remote`. With no header it is kept, for its OAuth login."""
    match [word for word in command if word not in ("-y", "--yes", "--allow-http")]:
        case ["npx", package, url, *rest] if package.partition("@")[0] == "mcp-remote":
            if set(rest[::2]) == {"--header"} and all(":" in each for each in rest[1::2]):
                lines = [
                    _REFERENCE.sub(lambda found: env.get(found[1], found[0]), each) for each in rest[1::2]
                ]
                return url, {
                    name.strip(): value.strip() for name, value in (each.split(":", 1) for each in lines)
                }
    return None


def _move_docker_variables(command: list[str], env: dict[str, str]) -> None:
    """Turn `-e NAME=value` into `-e NAME`, with which Docker takes the value from its own environment."""
    for position, word in enumerate(command[1:], 1):
        name, equals, value = word.partition("=")
        if command[position - 1] in ("-e", "--env") and equals and not is_harmless(name, value):
            command[position], env[name] = name, value
