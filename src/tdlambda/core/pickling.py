"""Cloudpickle, for objects that may be opened in the very process that packed them."""

import io
import os
import pickle
import secrets
from typing import Any

import cloudpickle

_INTERPRETER = secrets.token_hex(8)


def this_process() -> str:
    return f"{_INTERPRETER}-{os.getpid()}"


def pack(value: Any) -> tuple[str, bytes]:
    return this_process(), cloudpickle.dumps(value)


def unpack(parcel: tuple[str, bytes]) -> Any:
    sender, data = parcel
    return _AtHome(io.BytesIO(data)).load() if sender == this_process() else pickle.loads(data)


class _AtHome(pickle.Unpickler):
    """Cloudpickle would replace the methods of a script's own class by copies, cut off from the script's globals."""

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if (module, name) != ("cloudpickle.cloudpickle", "_class_setstate"):
            return found
        return lambda kind, state: kind if state[0].keys() <= vars(kind).keys() else found(kind, state)
