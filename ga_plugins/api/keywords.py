"""The keywords of the entry points, declared for type checkers, editors and `help()`.

`Settings` defines the settings at run time, with their limits and help texts. A type checker cannot
derive keywords from a dataclass, so they are repeated here. tests/api/test_keywords.py verifies
that the declarations agree.
"""

import inspect
import textwrap
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from typing import Literal, TypedDict

from ga_plugins.core.fitness import Fitness, FitnessOptions
from ga_plugins.core.result import Result
from ga_plugins.operators.specs import Operator, OperatorSpec
from ga_plugins.plugins.loading import PathLike
from ga_plugins.settings import SETTINGS

type OperatorLike = str | Operator | OperatorSpec | Callable[..., object]

HELP_LINE_WIDTH = 88
# The help texts of the keywords that are not in `Settings`.
KEYWORD_HELP = {
    "extensions": "Unpackaged extensions, as files, modules, classes or instances.",
    "progress": "Show a status line. By default, it is shown only in a notebook.",
    "config": "A TOML file of settings and parameters. Keywords override it.",
    "save": "Save to a new directory under ga-runs/, unless out is given.",
    "resume": "Continue the run in out, if there is one.",
    "allow_changes": "With resume, continue although the problem has changed.",
    "violation": "A function of a solution that is at most 0 where the constraints are met.",
    "equality": "A function of a solution that must be 0.",
    "tolerance": "The largest absolute value at which an equality is met.",
    "feasible_only": "Do not evaluate a solution that fails violation or equality.",
    "vectorized": "Pass the function a batch of solutions, or at most this many.",
    "noisy": "Whether scores vary between evaluations. By default, this is detected.",
    "residuals": "The function returns a vector, whose sum of squares is minimized.",
    "reference": "The reference point of the hypervolume, with several objectives.",
}
# The default of every other keyword is None.
KEYWORD_DEFAULTS = {
    "extensions": (),
    "save": False,
    "resume": False,
    "allow_changes": False,
    **(Fitness.__init__.__kwdefaults__ or {}),
}


class OptimizerKeywords(TypedDict, total=False):
    """The keywords that apply whoever runs the evaluations."""

    algorithm: str | None
    population: int | None
    selection: OperatorLike | None
    crossover: OperatorLike | Mapping[str, object] | None
    mutation: OperatorLike | Mapping[str, object] | None
    cxpb: float | None
    mutpb: float | None
    improve: float | None
    start: object
    generations: int | None
    evaluations: int | None
    seconds: float | None
    local_searches: int | None
    stagnation: int | None
    stop_fitness: float | None
    seed: int | None
    engine: Literal["deap", "array"] | None
    on_error: Literal["stop", "skip"] | None
    cache: bool | None
    extensions: object


class ExecutorKeywords(TypedDict, total=False):
    """The keywords that apply when the framework runs the evaluations."""

    workers: int | None
    cluster: object
    asynchronous: bool | None
    timeout: float | None
    retries: int | None
    progress: bool | None


class FileKeywords(TypedDict, total=False):
    """The keywords that choose the config file and the output directory of a new run."""

    config: PathLike | None
    out: PathLike | None
    save: bool


class ResumeKeywords(OptimizerKeywords, ExecutorKeywords, total=False):
    """The keywords of `resume`, apart from the problem's parameters."""


class RunKeywords(ResumeKeywords, FileKeywords, total=False):
    """The keywords of `run`, apart from the problem's parameters."""


class FunctionKeywords(RunKeywords, FitnessOptions, total=False):
    """The keywords of `minimize` and `maximize`."""

    resume: bool
    allow_changes: bool


class OpenSearchKeywords(OptimizerKeywords, FitnessOptions, total=False):
    """The keywords of `Search.open`, apart from the problem's parameters."""

    reference: Sequence[float] | Mapping[str, float] | None


class SearchKeywords(OpenSearchKeywords, FileKeywords, total=False):
    """The keywords of `Search`, apart from the problem's parameters."""


def declare_run(
    problem: object,
    *,
    config: PathLike | None = None,
    extensions: object = (),
    progress: bool | None = None,
    save: bool = False,
    algorithm: str | None = None,
    population: int | None = None,
    selection: OperatorLike | None = None,
    crossover: OperatorLike | Mapping[str, object] | None = None,
    mutation: OperatorLike | Mapping[str, object] | None = None,
    cxpb: float | None = None,
    mutpb: float | None = None,
    improve: float | None = None,
    start: object = None,
    generations: int | None = None,
    evaluations: int | None = None,
    seconds: float | None = None,
    local_searches: int | None = None,
    stagnation: int | None = None,
    stop_fitness: float | None = None,
    seed: int | None = None,
    engine: Literal["deap", "array"] | None = None,
    on_error: Literal["stop", "skip"] | None = None,
    cache: bool | None = None,
    workers: int | None = None,
    cluster: object = None,
    asynchronous: bool | None = None,
    timeout: float | None = None,
    retries: int | None = None,
    out: PathLike | None = None,
    **parameters: object,
) -> Result:
    """Declare the static signature of `run`: `RunKeywords`, and the problem's `parameters`.

    `Unpack[RunKeywords]` would reject the parameters, as mypy does not support `extra_items`.
    `run` itself takes `**settings`, to distinguish an omitted parameter from one that is None.
    """
    raise NotImplementedError


def copy_static_signature[**P, R](
    declaration: Callable[P, R],
) -> Callable[[Callable[..., R]], Callable[P, R]]:
    """Return a decorator that gives a function the type of `declaration`, for type checkers."""
    return lambda function: function


def list_keywords[F: Callable[..., object]](
    keywords: type, *, has_parameters: bool = False
) -> Callable[[F], F]:
    """Return a decorator that lists the TypedDict `keywords` in a signature and a docstring.

    The keywords replace the function's `**` parameter. With `has_parameters`, `**parameters`
    follows them, for the parameters of a problem.
    """
    names = list(keywords.__annotations__)

    def decorate_function(function: F) -> F:
        vars(function)["__signature__"] = _expand_signature(function, names, has_parameters)
        docstring = inspect.cleandoc(function.__doc__ or "")
        function.__doc__ = "\n".join([docstring, "", "Keywords:", *map(_format_keyword, names)])
        return function

    return decorate_function


def _expand_signature(
    function: Callable[..., object], names: list[str], has_parameters: bool
) -> inspect.Signature:
    # Do not evaluate the annotations, which may refer to lazy imports.
    signature = inspect.signature(function, annotation_format=Format.STRING)
    parameters = [
        parameter.replace(annotation=Parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.kind is not Parameter.VAR_KEYWORD
    ]
    parameters += [
        Parameter(name, Parameter.KEYWORD_ONLY, default=KEYWORD_DEFAULTS.get(name))
        for name in names
        if name not in signature.parameters
    ]
    if has_parameters:
        parameters.append(Parameter("parameters", Parameter.VAR_KEYWORD))
    return inspect.Signature(parameters)


def _format_keyword(name: str) -> str:
    help_text = SETTINGS[name].help if name in SETTINGS else KEYWORD_HELP[name]
    return textwrap.fill(
        f"{name}: {help_text}", HELP_LINE_WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8
    )
