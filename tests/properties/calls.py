"""An operation's example as a call whose images and tables can be changed."""

import dataclasses
import warnings

import numpy as np
import pandas as pd

from examples import example
from properties.outcomes import Outcome
from vivoseg import Image
from vivoseg.core.catalog import catalog
from vivoseg.core.errors import VivosegError
from vivoseg.core.operation import Operation


def operations_taking(*kinds):
    loaded = {name: entry.load() for name, entry in catalog().items()}
    return [name for name, operation in loaded.items() if operation.input and operation.input.kind in kinds]


@dataclasses.dataclass(frozen=True)
class Call:
    operation: Operation
    arguments: dict

    @classmethod
    def of(cls, name, folder):
        operation = catalog()[name].load()
        inputs, options = example(name, folder)
        if operation.input:
            options = {operation.input.name: inputs if operation.input.many else inputs[0]} | options
        return cls(operation, options)

    @property
    def input(self):
        """The input, or the first of a collection."""
        return self.data_arguments()[self.operation.input.name]

    def with_data(self, change, only=None):
        """The call with `change` made to each image or table, or to those of the argument `only`."""

        def changed(value):
            if isinstance(value, list):
                return [changed(each) for each in value]
            return change(value) if isinstance(value, Image | pd.DataFrame) else value

        return self.with_arguments(
            **{name: changed(value) for name, value in self.arguments.items() if only in (None, name)}
        )

    def data_arguments(self):
        first = {
            name: value[0] if isinstance(value, list) else value for name, value in self.arguments.items()
        }
        return {name: value for name, value in first.items() if isinstance(value, Image | pd.DataFrame)}

    def variants(self):
        """The call with each switch turned, and with each other choice."""
        for name, parameter in self.operation.options.items():
            now = self.arguments.get(name, parameter.default)
            values = (True, False) if parameter.kind == "bool" else parameter.choices
            if name != "engine":
                yield from (self.with_arguments(**{name: value}) for value in values if value != now)

    def with_pixels(self, change, only=None):
        return self.with_data(lambda image: image.replace(data=change(np.asarray(image))), only)

    def with_input(self, change):
        return self.with_data(change, self.operation.input.name)

    def with_arguments(self, **changes):
        return Call(self.operation, self.arguments | changes)

    def with_lengths(self, factor, unit):
        """Every voxel size and every physical length times `factor`, in `unit`."""
        lengths = {
            name: np.multiply(value, factor).tolist()
            for name, value in self.arguments.items()
            if name in self.operation.options and self.operation.options[name].option.length == "physical"
        }
        return self.with_arguments(**lengths).with_data(
            lambda image: image.replace(spacing=np.multiply(image.spacing, factor), unit=unit)
        )

    def run(self, render_into=None):
        """The outcome. A warning, or an error that is not one of the product's own, is raised."""
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            warnings.simplefilter("error", UserWarning)
            try:
                returned = self.operation(**self.arguments)
            except VivosegError as error:
                return Outcome.refused(error)
            return Outcome.of(self.operation, returned, render_into)
