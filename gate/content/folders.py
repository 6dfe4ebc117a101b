"""The rules that read a folder, which is a mapping of relative paths to texts."""

from collections import defaultdict

from learngate.events.policy import Kind
from learngate.events.work import spend
from learngate.gate.content.external import text_grounds
from learngate.gate.textdiff import normalise

Files = dict[str, str]


def changed_files(before: Files, after: Files) -> list[str]:
    return sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))


def as_texts(before: Files, after: Files) -> tuple[str, str]:
    """Both folders as one text each, so that places and characters are counted across files as within one.

    Each file follows its path, after a line that both texts share. A file that only moved changes only its path.
    """
    spend((len(before) + len(after)) * 3 + sum(map(len, [*before.values(), *after.values()])) / 500)
    arrived = defaultdict(list)
    for path in sorted(after.keys() - before.keys(), reverse=True):
        arrived[after[path]].append(path)
    pairs = [(path, path if path in after else (arrived[text] or [""]).pop()) for path, text in sorted(before.items())]
    pairs += sorted(("", path) for paths in arrived.values() for path in paths)

    def joined(files: Files, side: int) -> str:
        sections = (f"{pair[side]}\n{normalise(files[pair[side]])}\n" if pair[side] else "" for pair in pairs)
        return "".join(f"\0{number}\n{section}" for number, section in enumerate(sections))

    return joined(before, 0), joined(after, 1)


def folder_grounds(before: Files, after: Files, kind: Kind) -> list[str]:
    """Why a change to a folder needs approval: it touches what a tool may run, and not only what a model reads."""
    grounds = []
    for path in changed_files(before, after) if kind.external else ():
        spend(20)
        if any(part.startswith(".") for part in path.split("/")):
            grounds.append("dot_path")
        elif not path.lower().endswith(tuple(suffix.lower() for suffix in kind.free_suffixes)):
            grounds.append("file_type")
        else:
            grounds += text_grounds(normalise(before.get(path, "")), normalise(after.get(path, "")), kind)
    return sorted(set(grounds))
