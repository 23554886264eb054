"""`explain` and `profile`. What they need is imported when they are called, to keep `import lazyt` quick."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

from lazyt.devices.lookup import find_device
from lazyt.tensor.evaluation import pending
from lazyt.tensor.selections import as_planned
from lazyt.tensor.tensor import Tensor

if TYPE_CHECKING:
    from lazyt.reports.explain import Explanation
    from lazyt.reports.profile import Profile
    from lazyt.reports.regions import FunctionExplanation


@overload
def explain(*tensors: Tensor, device: Any = None) -> Explanation: ...
@overload
def explain(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> FunctionExplanation: ...
def explain(*args: Any, **keywords: Any) -> Explanation | FunctionExplanation:
    """The kernels of `eval(*tensors)`, or the regions that `fused` finds in `function(*args, **keywords)`.

    For tensors, nothing runs, and `device=` gives the source for a device that need not be present.
    A function is called once, with deep copies of its arguments.
    """
    if args and callable(args[0]) and not isinstance(args[0], Tensor):
        from lazyt.transforms.fused.explaining import regions_of

        return regions_of(args[0], args[1:], keywords)
    from lazyt.reports.explain import describe

    device = keywords.pop("device", None)
    if keywords:
        raise TypeError(f"explain takes no keyword {min(keywords)!r} with tensors")
    roots = pending("explain", tuple(map(as_planned, args)))
    return describe(roots, None if device is None else find_device(device))


def profile() -> Profile:
    """`with lt.profile() as p:` finds the time of each of your lines, and why it did not fuse. Print `p`.

    `p.lines` and `p.rows` have the data, `p.export_html(path)` writes the annotated source, and
    `p.export_chrome_trace(path)` a timeline.
    """
    from lazyt.reports.profile import Profile
    from lazyt.reports.reasons import Capture
    from lazyt.transforms.fused import sites, verdicts

    return Profile(Capture(verdicts.reasons, sites.captured_files))
