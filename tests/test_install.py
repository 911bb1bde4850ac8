from importlib.metadata import version

import scheduler_core


def test_the_suite_runs_on_the_compiled_core():
    assert scheduler_core.COMPILED, "run the tests with `make test`"


def test_the_package_and_its_metadata_agree_on_the_version():
    assert version("gcnsched") == scheduler_core.__version__
