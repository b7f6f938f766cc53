"""A Python call's data as files, and its options as a user types them in a command or a macro."""

from pathlib import Path

import pandas as pd

import vivoseg
from fiji_host import quoted
from vivoseg.batch import saving
from vivoseg.core.arguments import as_image, as_list
from vivoseg.fiji.dialogs import label_of


def saved(value, stem):
    """The data as a file, and named after that file."""
    if isinstance(value, Path):
        return value
    value = [value] if isinstance(value, vivoseg.Roi) else value
    if isinstance(value, pd.DataFrame):
        value.attrs["name"] = stem.name
    elif not isinstance(value, list):
        value = as_image(value)
        value.name = stem.name
    stem.parent.mkdir(exist_ok=True)
    is_image = isinstance(value, vivoseg.Image)
    path = stem.with_name(stem.name + (".tif" if is_image else saving.suffix_of(value)))
    saving.save(value, path)
    return path


def as_text(operation, options, stems, folder):
    typed = {}
    for key, value in options.items():
        parameter = operation.options[key]
        if key == "samples":
            typed[key] = saved(value.assign(file=stems), folder / key)
        elif parameter.is_data and parameter.many:
            for each, stem in zip(as_list(parameter, value), stems, strict=False):
                saved(each, folder / f"paired_{key}" / stem)
            typed[key] = folder / f"paired_{key}" / "*"
        elif parameter.is_data:
            typed[key] = saved(value, folder / key)
        else:
            typed[key] = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
    return typed


def flag(key, value):
    name = key.replace("_", "-")
    return (f"--{name}" if value else f"--no-{name}") if isinstance(value, bool) else f"--{name}={value}"


def as_macro(operation, paths, typed, output):
    """The steps that open the images as windows, and the call. A collection is given as its folder."""
    typed, steps = dict(typed), []
    many = operation.input and operation.input.many
    if operation.input:
        typed[operation.input.name] = paths[0].parent if many else paths[0]
    for key, value in typed.items():
        if not many and str(value).endswith(".tif") and Path(value).is_file():
            steps.append(f"open({quoted(value)});")
            typed[key] = value.name
    if any(result.kind == "document" for result in operation.results.values()):
        typed["output"] = output
    text = " ".join(f"{key}=[{value}]" for key, value in typed.items())
    return "".join(steps), f"run({quoted(label_of(operation.name))}, {quoted(text)});"
