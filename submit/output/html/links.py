"""How one page names a function on another."""

from urllib.parse import urlencode

from submit.support.redaction import without_folders


def function_link(page: str, module: str, name: str, mcpu: str, strategy: str = "") -> str:
    """The link that opens a report at one function. report.js reads these keys."""
    keys = {"module": module, "function": name, "gpu": mcpu, "strategy": strategy}
    return (
        f"{page}#{urlencode({key: without_folders(value) for key, value in keys.items() if value})}"
    )
