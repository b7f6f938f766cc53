"""The operation declaration, from which commands, dialogs, macro keys and batch runs are derived."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar, get_type_hints

import docstring_parser
import numpy as np

from vivoseg.core.arguments import as_list, physical_default, prepared_companion, prepared_input
from vivoseg.core.blas import single_threaded_blas
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.findings import Findings
from vivoseg.core.frames import FrameJoiner, joined_findings
from vivoseg.core.image import AXES, Image
from vivoseg.core.masks import is_rois
from vivoseg.core.parameters import CHANNEL, LABEL, Parameter, declared
from vivoseg.core.progress import tracked
from vivoseg.core.resources import limited, limits, require_memory

Returned = TypeVar("Returned")


@dataclasses.dataclass
class Operation(Generic[Returned]):
    """A declared function. Calling it checks the arguments, picks the channel and loops over frames."""

    function: Callable[..., Returned]
    group: str
    axes: str
    filter_result: str | None
    citations: tuple[str, ...]
    bytes_per_voxel: float = 0

    def __post_init__(self) -> None:
        functools.update_wrapper(self, self.function)
        self.name = self.function.__name__.replace("_", "-")
        hints = get_type_hints(self.function, include_extras=True)
        text = docstring_parser.parse(self.function.__doc__ or "", docstring_parser.DocstringStyle.NUMPYDOC)
        self.summary = text.short_description or ""
        self.description = text.long_description or ""
        helps = {entry.arg_name: " ".join((entry.description or "").split()) for entry in text.params}

        self.input: Parameter | None = None
        """The positional parameter. If it is `many`, the operation runs once over all inputs."""
        self.options: dict[str, Parameter] = {}
        for name, given in inspect.signature(self.function).parameters.items():
            required = given.default is given.empty
            default = None if required else given.default
            parameter = declared(
                name, hints[name], default=default, required=required, help=helps.get(name, "")
            )
            if given.kind is given.KEYWORD_ONLY:
                self.options[name] = parameter
            else:
                self.input = parameter
        self._own_options = set(self.options)
        if self.input and self.input.kind in ("image", "mask") and "C" not in self.axes:
            self.options.setdefault("channel", CHANNEL)
        if any(parameter and parameter.kind == "mask" for parameter in (self.input, *self.options.values())):
            self.options.setdefault("label", LABEL)

        self._returns = hints["return"]
        self.results = {parameter.name: parameter for parameter in self._declared_results()}

    def _declared_results(self) -> list[Parameter]:
        if self.filter_result:
            return [Parameter(self.filter_result, "image")]
        inherited = get_type_hints(Findings)
        hints = get_type_hints(self._returns, include_extras=True)
        return [declared(name, hint) for name, hint in hints.items() if name not in inherited]

    @property
    def only_describes(self) -> bool:
        """Whether it takes all five axes at once, and so looks at no pixel."""
        return self.axes == AXES

    def checked_options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every option's value, with defaults filled in and typed text converted."""
        for name in given.keys() - self.options.keys():
            raise UsageError(f"{self.name} has no option {name!r}; it has {', '.join(self.options)}.")
        return {name: parameter.checked(given.get(name)) for name, parameter in self.options.items()}

    def named_results(self, returned: Any) -> dict[str, Any]:
        """The results of a call by name, whichever type it returns."""
        if self.filter_result:
            return {self.filter_result: returned}
        return {name: getattr(returned, name) for name in self.results}

    def findings(self, returned: Any) -> Findings:
        """The summary, chosen values and notes of a call, whichever type it returns."""
        return returned.findings if self.filter_result else returned

    def __call__(self, *inputs: Any, **given: Any) -> Returned:
        with single_threaded_blas():
            return self._run(inputs, given)

    def _run(self, inputs: tuple[Any, ...], given: dict[str, Any]) -> Returned:
        if self.input and self.input.name in given:
            inputs = (*inputs, given.pop(self.input.name))
        if len(inputs) != bool(self.input):
            takes = f"one input, {self.input.name}," if self.input else "no input"
            raise UsageError(f"{self.name} takes {takes} and its options by name.")
        options = self.checked_options(given)
        for each in inputs[0] if inputs and isinstance(inputs[0], list) else inputs:
            if isinstance(each, Image):
                require_memory(self.bytes_per_voxel * math.prod(map(each.size_of, "ZYX")), self.name)
        main = self._prepare(inputs[0] if inputs else None, options)
        options = {name: value for name, value in options.items() if name in self._own_options}
        if not isinstance(main, Image):
            return self.function(main, **options) if inputs else self.function(**options)

        defaults = {
            name: default
            for name, value in options.items()
            if value is None and (default := physical_default(self.options[name], main)) is not None
        }
        with limited(in_memory_bytes=_room_for_results(main)):
            by_frame = "T" in main.axes and "T" not in self.axes
            run: Callable[..., Returned] = self._over_frames if by_frame else self.function
            returned = run(main, **(options | defaults))
        findings = self.findings(returned)
        findings.chosen = defaults | findings.chosen
        return returned

    def _prepare(self, given: Any, options: dict[str, Any]) -> Any:
        """The input as the function expects it. Its companions in `options` are prepared in place."""
        picks = (self.axes, options.get("channel"), options.get("label"))
        main = None
        if self.input and self.input.many:
            main = [prepared_input(self.input, each, *picks) for each in as_list(self.input, given)]
        elif self.input:
            main = prepared_input(self.input, given, *picks)
        for name, parameter in self.options.items():
            value = options[name]
            if not parameter.is_data or value is None:
                continue
            if not (parameter.many and isinstance(main, list)):
                options[name] = prepared_companion(parameter, value, main, *picks)
                continue
            values = as_list(parameter, value)
            if values is not value and parameter.kind == "mask" and not parameter.required:
                values = [value] * len(main)
            if len(values) != len(main):
                raise InputError(f"There are {len(main)} inputs, but {name} has {len(values)}.")
            options[name], problems = [], []
            for own, each in zip(values, main, strict=True):
                try:
                    options[name].append(prepared_companion(parameter, own, each, *picks))
                except InputError as error:
                    problems.append(str(error))
            if problems:
                raise InputError(" ".join(dict.fromkeys(problems)))
        return main

    def _over_frames(self, series: Image, **options: Any) -> Returned:
        joiners = {name: FrameJoiner(series) for name in self.results}
        per_frame = []
        for frame in tracked(range(series.size_of("T")), "Frames"):
            now = {name: _in_frame(value, frame, series) for name, value in options.items()}
            returned = self.function(series.take("T", frame), **now)
            found = self.findings(returned)
            per_frame.append(Findings(summary=found.summary, chosen=found.chosen, notes=found.notes))
            for name, value in self.named_results(returned).items():
                joiners[name].add(frame, value)
        results = {name: joiner.joined() for name, joiner in joiners.items()}
        findings = joined_findings(per_frame)
        if not self.filter_result:
            return self._returns(**results, **vars(findings))
        results[self.filter_result].findings = findings
        return results[self.filter_result]


def _room_for_results(image: Image) -> int:
    """An input in memory gets its results there too, and a streamed one keeps next to none."""
    usual = limits().in_memory_bytes
    if isinstance(image.data, np.ndarray):
        return usual and max(usual, 4 * image.data.size)
    return usual if image.data.nbytes <= usual else usual // 16


def _in_frame(value: Any, frame: int, series: Image) -> Any:
    if isinstance(value, list) and is_rois(value):
        places = ((roi, *roi.place_in(series)) for roi in value)
        return [
            dataclasses.replace(roi, frame=None, slice=z, stack_position=None)
            for roi, its_frame, z in places
            if its_frame in (None, frame)
        ]
    if not isinstance(value, Image) or "T" not in value.axes:
        return value
    if value.size_of("T") != series.size_of("T"):
        raise InputError(
            f"{value.name} has {value.size_of('T')} frames, but {series.name} has {series.size_of('T')}."
        )
    return value.take("T", frame)


def operation(
    group: str,
    *,
    axes: str = "ZYX",
    result: str | None = None,
    citations: tuple[str, ...] = (),
    bytes_per_voxel: float = 0,
) -> Callable[[Callable[..., Returned]], Operation[Returned]]:
    """Declare a function as an operation.

    Its one positional parameter is the input, and the others are keyword-only. Each is typed (see
    `core.parameters`), and described in the NumPy-style docstring.

    Parameters
    ----------
    group
        Its submenu in Fiji, and its heading in the help.
    axes
        The axes that it consumes. Without C one channel is picked, and without T it runs on each frame.
    result
        For a filter, which returns one `Image`, that result's name. Others return a `Results` subclass.
    citations
        The works that a methods paragraph should cite.
    bytes_per_voxel
        If it does not stream: the least memory it needs, so that too large an input is refused unread.
    """
    return lambda function: Operation(function, group, axes, result, citations, bytes_per_voxel)
