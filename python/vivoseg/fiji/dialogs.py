"""Menu commands and their fields, derived from the operation declarations."""

from dataclasses import replace
from typing import Any

from vivoseg.batch.settings import batch_options
from vivoseg.core.catalog import catalog
from vivoseg.core.operation import Operation
from vivoseg.core.parameters import Option, Parameter

Field = dict[str, Any]
BATCH_LABEL = "Batch (VivoSeg)"
SHOW_FIGURES = Parameter(
    "show_figures",
    "bool",
    option=Option("Show pictures and plots", advanced=True),
    default=True,
    help="Leaving them out saves time in a long macro.",
)
OUTPUT = Parameter(
    "output",
    "folder",
    option=Option("Also save in folder"),
    help="Saves every result there. Without one, a model or report goes to the folder VivoSeg in your home.",
)
PARAMS = Parameter(
    "params",
    "file",
    option=Option("Settings from a run", advanced=True),
    help="A _run.json file, or the file from Tune. It fills in the options that are left at their defaults.",
)
_SPELLINGS = {"lh-seg": "LH-SEG"}
_SMALL_WORDS = ("to", "from")


def label_of(name: str) -> str:
    """An operation's menu item, which is also its name in macros."""
    for plain, spelled in _SPELLINGS.items():
        name = name.replace(plain, spelled.replace("-", "\0"))
    words = (word if word in _SMALL_WORDS else word[0].upper() + word[1:] for word in name.split("-"))
    return " ".join(words).replace("\0", "-") + " (VivoSeg)"


def command_for(operation: Operation[Any]) -> dict[str, Any]:
    """What the Jython runtime needs to know about an operation."""
    fields = [_field(parameter) for parameter in operation.options.values()]
    drawn = (field for field in fields if _is_drawn_on_the_image(operation.options[field["key"]]))
    next(drawn, {})["follows_selection"] = True
    for field in fields:
        if field["key"] == "channel" and "default" not in field:
            field["follows_channel"] = True
    if operation.input:
        named = replace(operation.input, help=operation.input.help or _input_help(operation.input))
        fields.insert(0, _field(named) | {"input": True} | ({"raw": True} if _takes_raw(operation) else {}))
    kinds = {result.kind for result in operation.results.values()}
    if operation.options:
        fields.append(_field(PARAMS))
    if "figure" in kinds:
        fields.append(_field(SHOW_FIGURES))
    if kinds:
        fields.append(_field(OUTPUT) | ({} if "document" in kinds else {"advanced": True}))
    return {
        "label": label_of(operation.name),
        "operation": operation.name,
        "summary": operation.summary.replace("`", ""),
        "fields": fields,
    }


def batch_parameters() -> list[Parameter]:
    """What a batch asks for, whichever operation it runs."""
    names = tuple(name for name, entry in catalog().items() if entry.load().input)
    return [
        Parameter("operation", "choice", choices=names, required=True, help="What to do with each input."),
        Parameter(
            "input",
            "folder",
            option=Option("Input folder"),
            required=True,
            help="A folder, a file, or a pattern such as /data/*_mask.tif.",
        ),
        replace(OUTPUT, option=Option("Output folder"), required=True, help="Gets the results and a report."),
        Parameter(
            "samples",
            "file",
            option=Option("Sample sheet"),
            help="A CSV or Excel file with a row for each input. Its columns are joined to the summary.",
        ),
    ]


def batch_command() -> dict[str, Any]:
    return {
        "label": BATCH_LABEL,
        "summary": "Run one operation on a whole folder. Its own options come next.",
        "fields": [_field(parameter) for parameter in batch_parameters()],
    }


def batch_fields(operation: Operation[Any]) -> list[Field]:
    """An operation's options in a batch, where data is named by its place on disk."""
    where = " A file, a folder with one for each input, or a column of the sample sheet."
    own = [
        replace(each, kind="folder", required=False, help=each.help + where) if each.is_data else each
        for each in operation.options.values()
    ]
    added = [
        replace(each, option=replace(each.option, advanced=True))
        for each in (batch_options(operation) | {PARAMS.name: PARAMS}).values()
    ]
    return [_field(parameter) for parameter in own + added if parameter.name != "samples"]


def _takes_raw(operation: Operation[Any]) -> bool:
    """Whether the input is an image as recorded, and never a segmentation."""
    starts_from_images = operation.input is not None and operation.input.name in ("image", "images")
    return (
        starts_from_images
        and operation.group not in ("Filters", "Tools")
        and operation.name != "compare-images"
    )


def _is_drawn_on_the_image(parameter: Parameter) -> bool:
    if parameter.name in ("roi", "outline"):
        return parameter.kind in ("mask", "rois")
    return parameter.required and parameter.kind in ("rois", "points")


def _input_help(parameter: Parameter) -> str:
    if parameter.many:
        return "A folder, or what is open. In a macro, several titles are separated by semicolons."
    return "A window's title, or a file."


def _field(parameter: Parameter) -> Field:
    field = {
        "key": parameter.name,
        "kind": parameter.kind,
        "label": parameter.label,
        "default": _typed(parameter.default),
        "choices": list(parameter.choices),
        "many": parameter.many,
        "required": parameter.required,
        "advanced": parameter.option.advanced and not parameter.required,
        "length": parameter.option.length,
        "help": f"{parameter.help.replace('`', '')} {_allowed(parameter)}".strip(),
    }
    return {name: value for name, value in field.items() if value}


def _allowed(parameter: Parameter) -> str:
    option = parameter.option
    if parameter.kind == "choice" and parameter.many:
        return f"Any of: {', '.join(parameter.choices)}."
    limits = ["above 0"] if option.positive else []
    limits += [f"at least {option.minimum:g}"] if option.minimum is not None else []
    limits += [f"at most {option.maximum:g}"] if option.maximum is not None else []
    return f"({', '.join(limits).capitalize()}.)" if limits else ""


def _typed(value: object) -> str:
    """A default as text that reads back as exactly that value."""
    if isinstance(value, list | tuple):
        return ",".join(map(_typed, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value)
