import functools

import pytest

from properties.calls import Call


@pytest.fixture(scope="session")
def example_of(tmp_path_factory):
    """An operation's example call and its outcome, each made once."""

    @functools.cache
    def made(name):
        call = Call.of(name, tmp_path_factory.mktemp(name))
        outcome = call.run()
        assert outcome.values, outcome.error
        return call, outcome

    return made
