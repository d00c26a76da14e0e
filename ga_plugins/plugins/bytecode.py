"""Which variables a function reads and writes, and a digest of what it executes.

This reads bytecode because a function that was typed at a prompt, built by `exec` or imported
before its file was edited has no source to read.
"""

import dis
import inspect
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from importlib.util import MAGIC_NUMBER
from types import CodeType
from typing import Any, NamedTuple

from ga_plugins.plugins.fingerprint_schema import compute_digest

BYTECODE_METHOD = f"bytecode-{MAGIC_NUMBER.hex()}"
_CACHE_SIZE = 1024
_NO_EFFECT = {"NOP", "NOT_TAKEN", "EXTENDED_ARG", "RESUME", "PUSH_NULL"}
_LOAD_CONSTANT = {"LOAD_CONST", "LOAD_SMALL_INT"}
_LOAD_GLOBAL = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_LOAD_LOCAL = {"LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_DEREF", "LOAD_FROM_DICT_OR_DEREF"}
_SUBSCRIPT = "SUBSCRIPT"


class Mode(Enum):
    READ = auto()
    ASSIGN = auto()
    """The variable, attribute or item at the end of the path is assigned."""
    MUTATE = auto()
    """The container at the end of the path gains, loses or replaces items."""


class Step(NamedTuple):
    """An attribute, or an item with a constant key."""

    key: str | int
    is_item: bool = False


class Access(NamedTuple):
    """One use of a variable: `config.limits["mass"]` has a path of two steps."""

    path: tuple[Step, ...] = ()
    mode: Mode = Mode.READ
    operand: Hashable = None
    """The constant index that a `MUTATE` assigns to, or the string that a call starts with."""
    is_printed: bool = False
    """Whether the value is only part of an argument of `print`."""


class Import(NamedTuple):
    """An import statement in a function, with the uses of the module that `__import__` returns."""

    name: str
    from_names: tuple[str, ...]
    level: int
    accesses: list[Access]


@dataclass
class CodeAccesses:
    """The uses of each variable in a function and in the functions nested in it."""

    globals: dict[str, list[Access]] = field(default_factory=lambda: defaultdict(list))
    locals: dict[str, list[Access]] = field(default_factory=lambda: defaultdict(list))
    """Parameters and free variables are among these."""
    imports: list[Import] = field(default_factory=list)


class _Instruction(NamedTuple):
    name: str
    argument: Any
    offset: int
    stack_effect: int
    is_jump: bool = False


@lru_cache(maxsize=_CACHE_SIZE)
def find_accesses(code: CodeType) -> CodeAccesses:
    """Return the variables that `code` uses, and how it uses each."""
    accesses = CodeAccesses()
    instructions = _read_instructions(code)
    cell_names = {*code.co_cellvars, *code.co_freevars}
    printed_indices = _find_printed_indices(instructions)

    def parse_load(index: int) -> Access:
        return _parse_access(instructions, index + 1)._replace(is_printed=index in printed_indices)

    for index, (name, argument, *_) in enumerate(instructions):
        if name in _LOAD_GLOBAL:
            accesses.globals[argument].append(parse_load(index))
        elif name == "LOAD_FAST" and argument in cell_names:
            continue  # passes the cell to a nested function, whose own uses count
        elif name in _LOAD_LOCAL:
            accesses.locals[argument].append(parse_load(index))
        elif name == "STORE_GLOBAL":
            accesses.globals[argument].append(Access(mode=Mode.ASSIGN))
        elif name == "STORE_DEREF" and argument in code.co_freevars:
            accesses.locals[argument].append(Access(mode=Mode.ASSIGN))
        elif isinstance(argument, CodeType):
            nested = find_accesses(argument)
            accesses.imports += nested.imports
            for variable, uses in nested.globals.items():
                accesses.globals[variable] += uses
            for variable in argument.co_freevars:
                accesses.locals[variable] += nested.locals.get(variable, [])
    accesses.imports += _find_imports(instructions, accesses.locals)
    return accesses


@lru_cache(maxsize=_CACHE_SIZE)
def compute_bytecode_digest(code: CodeType) -> str:
    """Return a digest of `code` without its name, file, line numbers and docstring."""
    instructions = _read_instructions(code)

    def get_index(offset: int) -> int:
        return sum(instruction.offset < offset for instruction in instructions)

    operations = [
        (
            instruction.name,
            get_index(instruction.argument)
            if instruction.is_jump
            else _format_argument(instruction.argument),
        )
        for instruction in instructions
    ]
    handlers = [
        (get_index(entry.start), get_index(entry.end), get_index(entry.target))
        for entry in dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    ]
    return compute_digest(ascii((inspect.getargs(code), operations, handlers)))


def _format_argument(argument: object) -> str:
    if isinstance(argument, CodeType):
        return compute_bytecode_digest(argument)
    if isinstance(argument, frozenset):
        return str(sorted(map(ascii, argument)))
    return ascii(argument)


def _read_instructions(code: CodeType) -> list[_Instruction]:
    """Return the instructions of `code` without the optimizations that depend on its layout."""
    instructions = []
    skipped_effect = 0
    for raw in dis.get_instructions(code):
        name = raw.opname.replace("_BORROW", "")
        if name in _NO_EFFECT:
            skipped_effect += dis.stack_effect(raw.opcode, raw.arg)
            continue
        if name.count("FAST") == 2:  # two instructions in one, such as STORE_FAST_LOAD_FAST
            for action, variable in zip(name.split("_")[::2], raw.argval, strict=True):
                effect = 1 if action == "LOAD" else -1
                effect, skipped_effect = effect + skipped_effect, 0
                instructions.append(_Instruction(f"{action}_FAST", variable, raw.offset, effect))
            continue
        if name == "BINARY_OP" and raw.argrepr == "[]":
            name = _SUBSCRIPT
        effect, skipped_effect = dis.stack_effect(raw.opcode, raw.arg) + skipped_effect, 0
        is_jump = raw.opcode in dis.hasjump
        instructions.append(_Instruction(name, raw.argval, raw.offset, effect, is_jump))
    return instructions


def _parse_access(instructions: list[_Instruction], index: int) -> Access:
    """Return the use of the value that the instruction before `index` has loaded."""
    path: list[Step] = []
    while True:
        name, argument, *_ = instructions[index]
        following = instructions[index + 1 : index + 2]
        next_name = following[0].name if following else None
        is_constant_key = name in _LOAD_CONSTANT and type(argument) in (str, int)
        if name == "LOAD_ATTR" and argument == "get" and _is_string(following[0]):
            return Access((*path, Step("get"), Step(following[0].argument, is_item=True)))
        if name == "LOAD_ATTR":
            path.append(Step(argument))
            index += 1
        elif is_constant_key and next_name == _SUBSCRIPT:
            path.append(Step(argument, is_item=True))
            index += 2
        elif name == "STORE_ATTR":
            return Access((*path, Step(argument)), Mode.ASSIGN)
        elif (name, argument, next_name) == ("COPY", 1, "LOAD_ATTR"):  # value.name += ...
            return Access((*path, Step(following[0].argument)), Mode.ASSIGN)
        elif is_constant_key and _is_item_assignment(instructions[index + 1 :]):
            return Access((*path, Step(argument, is_item=True)), Mode.ASSIGN)
        elif name in _LOAD_CONSTANT and next_name == "STORE_SUBSCR":
            return Access(tuple(path), Mode.MUTATE, argument)
        else:
            mode = _find_item_mode(instructions[index:])
            has_operand = mode is Mode.READ and _is_string(instructions[index])
            return Access(tuple(path), mode, argument if has_operand else None)


def _find_printed_indices(instructions: list[_Instruction]) -> set[int]:
    """Return the indices of the arguments of each `print` to stdout that has no other effect."""
    indices: set[int] = set()
    for start, (name, argument, *_) in enumerate(instructions):
        if name not in _LOAD_GLOBAL or argument != "print":
            continue
        depth = 0
        for stop, instruction in enumerate(instructions[start + 1 :], start + 1):
            depth += instruction.stack_effect
            if depth < 0 or instruction.is_jump or instruction.name.startswith(("CALL", "STORE")):
                keywords = instructions[stop - 1].argument if instruction.name == "CALL_KW" else ()
                if depth < 0 and instruction.name.startswith("CALL") and "file" not in keywords:
                    indices.update(range(start, stop))
                break
    return indices


def _is_string(instruction: _Instruction) -> bool:
    return instruction.name == "LOAD_CONST" and isinstance(instruction.argument, str)


def _is_item_assignment(instructions: list[_Instruction]) -> bool:
    """Return whether `instructions`, after a container and a key, assign to that item."""
    is_augmented = [
        (instruction.name, instruction.argument) for instruction in instructions[:2]
    ] == [("COPY", 2)] * 2
    return instructions[0].name == "STORE_SUBSCR" or is_augmented


def _find_item_mode(instructions: list[_Instruction]) -> Mode:
    """Return how `instructions` use the value on top of the stack, given a computed key."""
    depth = 0
    for index, instruction in enumerate(instructions):
        if depth == 1 and _is_item_assignment(instructions[index : index + 2]):
            # `counts[key] += 1` can change any item, where `cache[key] = value` adds one.
            return Mode.MUTATE if instruction.name == "STORE_SUBSCR" else Mode.ASSIGN
        if depth == 2 and instruction.name == "STORE_SLICE":
            return Mode.MUTATE
        depth += instruction.stack_effect
        is_consumed = depth < 0 or (depth == 0 and instruction.name != _SUBSCRIPT)
        if is_consumed or instruction.is_jump:
            break
    return Mode.READ


def _find_imports(instructions: list[_Instruction], uses: dict[str, list[Access]]) -> list[Import]:
    imports: list[Import] = []
    prefix: list[Step] = []
    is_binding = False
    for index, (name, argument, *_) in enumerate(instructions):
        if name == "IMPORT_NAME":
            level, from_names = (
                instruction.argument for instruction in instructions[index - 2 : index]
            )
            from_names = from_names if isinstance(from_names, tuple) else ()
            imports.append(Import(argument, from_names, level, []))
            is_binding = True
        elif name == "IMPORT_FROM":
            prefix.append(Step(argument))
            is_binding = True
        elif is_binding and name.startswith("STORE_"):
            for access in uses.get(argument) or [Access()]:
                imports[-1].accesses.append(access._replace(path=(*prefix, *access.path)))
            prefix, is_binding = [], False
    return imports
