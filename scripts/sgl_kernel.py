"""Stands in for SGLang's GPU kernels, which its CPU path imports but does not call."""

from collections.abc import Callable
from typing import NoReturn


def __getattr__(name: str) -> Callable[..., NoReturn]:
    if name.startswith("__"):
        raise AttributeError(name)

    def missing(*_args: object, **_kwargs: object) -> NoReturn:
        raise NotImplementedError("sgl_kernel." + name)

    return missing
