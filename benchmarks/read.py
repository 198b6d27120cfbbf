"""How often `hydra read` bounds a symbol as the language's own parser does.

    python -m benchmarks.read --seed 1 FOLDER...

The folders hold public code, and a language with none is reported as not measured. Needs go, rustc, php with
PHP-Parser 4 on its include path (Debian's php-parser), and node with `typescript` on NODE_PATH.
"""

import ast
import os
import random
import re
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import click

from agents.context.reading import read_symbol

PARSERS = Path(__file__).with_name("read_parsers")
PER_FILE = 4
Row = tuple[str, str, int, int]
"""File, name, first line and last line."""


def python_symbols(files: list[str]) -> Iterator[Row]:
    def walk(node: ast.AST, scope: str, local: bool) -> Iterator[Row]:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                first = min(each.lineno for each in [child, *child.decorator_list])
                yield file, scope + child.name, first, child.end_lineno
                yield from walk(child, f"{scope}{child.name}.", local or not isinstance(child, ast.ClassDef))
            elif isinstance(child, ast.Assign | ast.AnnAssign) and not local:
                for target in child.targets if isinstance(child, ast.Assign) else [child.target]:
                    for name in target.elts if isinstance(target, ast.Tuple) else [target]:
                        if isinstance(name, ast.Name):
                            yield file, scope + name.id, child.lineno, child.end_lineno
            else:
                yield from walk(child, scope, local)

    for file in files:
        try:
            yield from walk(ast.parse(Path(file).read_bytes()), "", False)
        except (SyntaxError, ValueError) as error:
            print(f"{file}: {error}")


@dataclass
class Branch:
    """One line of rustc's indented syntax tree."""

    text: str
    children: list[Branch] = field(default_factory=list)

    def below(self, start: str) -> Iterator[Branch]:
        """The nearest lines that start so, outside nested items."""
        level = self.children
        while level and not (found := [each for each in level if each.text.startswith(start)]):
            level = [child for each in level if each.text != "Item {" for child in each.children]
        yield from found if level else ()

    @property
    def lines(self) -> list[int]:
        return [*map(int, re.search(r":(\d+):\d+: (\d+):", next(self.below("span: ")).text).groups())]


def rust_symbols(files: list[str]) -> Iterator[Row]:
    def walk(parent: Branch, scope: str) -> Iterator[Row]:
        for item in parent.below("Item {"):
            kind = next(item.below("kind: "))
            if kind.text == "kind: Impl(":
                path = [*next(kind.below("self_ty: ")).below("PathSegment {")]
                if path and re.match(
                    r"kind: (Path|Ref)", next(next(kind.below("self_ty: ")).below("kind: ")).text
                ):
                    yield from walk(
                        kind, scope + next(path[-1].below("ident: ")).text[7:].rpartition("#")[0] + "::"
                    )
            elif re.match(
                r"kind: (Fn|Struct|Enum|Union|Trait|TyAlias|Type|Const|Static|Mod|MacroDef)\(", kind.text
            ):
                own = kind.children + kind.children[0].children
                name = next(
                    match[1] for each in own if (match := re.fullmatch(r"(?:ident: )?(\S+)#0,", each.text))
                )
                first, last = item.lines
                attributes = next(item.below("attrs: ")).below("Attribute {")
                yield file, scope + name, min([first, *(each.lines[0] for each in attributes)]), last
                if kind.text in ("kind: Mod(", "kind: Trait("):
                    yield from walk(kind, f"{scope}{name}::")

    for file in files:
        command = ["rustc", "-Zunpretty=ast-tree", "--edition=2021", "--crate-name=sample", file]
        done = subprocess.run(
            command, env={**os.environ, "RUSTC_BOOTSTRAP": "1"}, capture_output=True, text=True
        )
        if done.returncode:
            print(f"{file}: does not parse")
            continue
        stack = [Branch("")]
        for line in done.stdout.split("\n"):
            text = line.lstrip(" ")
            del stack[(len(line) - len(text)) // 4 + 1 :]
            stack[-1].children.append(Branch(text))
            stack.append(stack[-1].children[-1])
        yield from walk(stack[0], "")


def program(*command: str | Path) -> Callable[[list[str]], Iterator[Row]]:
    def symbols(files: list[str]) -> Iterator[Row]:
        for line in subprocess.check_output([*command, *files], text=True).splitlines():
            file, name, first, last = line.split("\t")
            yield file, name, int(first), int(last)

    return symbols


LANGUAGES = {
    "php": (200, program("php", PARSERS / "symbols.php")),
    "py": (200, python_symbols),
    "js": (100, program("node", PARSERS / "symbols.cjs")),
    "ts": (100, program("node", PARSERS / "symbols.cjs")),
    "go": (200, program("go", "run", PARSERS / "symbols.go", "--")),
    "rs": (200, rust_symbols),
}


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--seed", type=int, required=True)
def main(folders: tuple[Path, ...], seed: int) -> None:
    everything = [
        Path(root, name) for folder in folders for root, _, names in os.walk(folder) for name in names
    ]
    right = total = 0
    for extension, (wanted, parser) in LANGUAGES.items():
        rng = random.Random(f"{seed} {extension}")
        # Very long files are generated tables, and rustc prints a hundred times their size.
        files = sorted(str(each) for each in everything if each.suffix == f".{extension}")
        files = [each for each in files if Path(each).stat().st_size < 100_000]
        rng.shuffle(files)
        sample = []
        while files and len(sample) < wanted:
            batch, files = files[:30], files[30:]
            spans = defaultdict(lambda: defaultdict(set))
            for file, name, first, last in parser(batch):
                spans[file][name].add((first, last))
            for file, names in spans.items():
                sample += [
                    (file, name, names[name]) for name in rng.sample([*names], min(PER_FILE, len(names)))
                ]
        sample, exact = sample[:wanted], 0
        for file, name, expected in sample:
            found = {(part.start, part.end) for part in read_symbol(file, name).parts}
            exact += found == expected
            if found != expected:
                print(f"  {file} {name}: expected {sorted(expected)}, found {sorted(found)}")
        files_read = len({each[0] for each in sample})
        print(
            f"{extension}: "
            + (f"{exact} of {len(sample)}, in {files_read} files" if sample else "not measured")
        )
        right, total = right + exact, total + len(sample)
    print(f"all: {right} of {total} exact ({right / max(total, 1):.1%})")


if __name__ == "__main__":
    main()
