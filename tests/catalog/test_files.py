import os

import pytest

from orchestrator.catalog.documents import MAX_FILE_BYTES
from orchestrator.catalog.folder import FolderCatalog, load_folder
from orchestrator.errors import SetupError
from orchestrator.runners.table import RUNNERS

CLEAN = """\
apiVersion: core.controller-agent.dev/v1alpha1
kind: Tool
metadata: {name: count}
spec:
  description: |
    Zählt.
    Twice.
  allowedRoles: [customer]
  image: tool:1
"""


def load_file(folder, content, name="tool.yaml"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_folder(folder, RUNNERS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yml", CLEAN),
        ("A.YAML", CLEAN),
        ("team/deep/a.yaml", CLEAN),
        ("a.yaml", CLEAN.encode("utf-8-sig")),
        ("a.yaml", CLEAN.encode("utf-16")),
        ("a.yaml", CLEAN.replace("\n", "\r\n")),
        ("a.yaml", f"# A comment\n---\n---\n\n{CLEAN}  env:\n---\n# Nothing here\n...\n"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name, content):
    loaded = load_file(tmp_path, content, name)
    assert loaded.problems == ()
    assert loaded.catalog.entries["count"].description == "Zählt.\nTwice.\n"


def test_hidden_files_backups_pipes_and_circular_links_are_passed_over(tmp_path):
    for name in (".tool.yaml", "._tool.yaml", "#tool.yaml#", "tool.yaml~", "tool.yaml.bak", ".git/a.yaml"):
        load_file(tmp_path, CLEAN, name)
    (tmp_path / ".#tool.yaml").symlink_to("nowhere")
    (tmp_path / "again").symlink_to(".")
    os.mkfifo(tmp_path / "pipe.yaml")
    loaded = load_file(tmp_path, CLEAN)
    assert (loaded.problems, list(loaded.catalog.entries)) == ((), ["count"])


def test_words_that_old_yaml_would_convert_stay_as_written(tmp_path):
    loaded = load_file(tmp_path, CLEAN + "  args: [no, on, 010, 12:30, 2026-01-02, 1_000, =, 7]\n")
    assert " ".join(loaded.catalog.entries["count"].args) == "no on 010 12:30 2026-01-02 1_000 = 7"


def test_anchors_and_merges_work_and_an_override_is_no_duplicate(tmp_path):
    loaded = load_file(tmp_path, CLEAN + "  env: [&a {name: A, value: x}, {<<: *a, name: B}]\n")
    assert [(var.name, var.value) for var in loaded.catalog.entries["count"].env] == [("A", "x"), ("B", "x")]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))
BROKEN = {
    'tool.yaml:10: The key "allowedRoles" is already on line 8': CLEAN + "  allowedRoles: [admin]\n",
    "put --- between manifests": CLEAN + CLEAN,
    "tool.yaml:10: Not valid YAML.*not tabs": CLEAN + "\tapproval: always\n",
    "no-break space": CLEAN.replace("kind: ", "kind:\xa0"),
    "Remove the ``` lines": f"```yaml\n{CLEAN}```\n",
    "put the whole value in quotes": CLEAN + "  input: {{title}}\n",
    "Save it as UTF-8": CLEAN.encode("latin-1"),
    "could not determine a constructor": "spec: !!python/name:os.getcwd",
    "does not fit its !! tag": "spec: !!int many",
    "larger than 4 MiB": "#" * (MAX_FILE_BYTES + 1),
    "nested more than 64": "[" * 100,
    "nest": "[" * 200_000,
    "64 levels deep": "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000)),
    "Use fewer aliases": BOMB,
    "MiB of text": f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]",
    "follows no complete &a": "a: &a [*a]",
}


@pytest.mark.parametrize("words", BROKEN)
def test_a_broken_or_oversized_file_is_refused_with_its_cause(tmp_path, words):
    load_file(tmp_path, BROKEN[words])
    with pytest.raises(SetupError, match=words):
        FolderCatalog(tmp_path, RUNNERS)


def test_a_link_to_nothing_is_a_mistake(tmp_path):
    (tmp_path / "tool.yaml").symlink_to("gone.yaml")
    assert "cannot be read" in load_folder(tmp_path, RUNNERS).mistakes[0].message


def test_a_missing_folder_says_how_to_make_one(tmp_path):
    with pytest.raises(SetupError, match=r"does not exist.*orchestrator init"):
        FolderCatalog(tmp_path / "gone", RUNNERS)
