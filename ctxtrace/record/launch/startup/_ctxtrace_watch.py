"""Loads the recorder when the program imports an HTTP library, and not before."""

import sys

TYPE_CHECKING = False  # importing typing would cost more than all the rest
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from typing import Any

LIBRARIES = ("aiohttp", "botocore", "google.genai", "httpx", "httpx2")


def watch() -> bool:
    """False if this interpreter lacks the recorder."""
    if not all(_find(sys.meta_path, name) for name in ("ctxtrace", "msgspec")):
        return False
    if any(name in sys.modules for name in LIBRARIES):  # by a .pth file
        _install()
    else:
        sys.meta_path.insert(0, _Watcher())
    return True


def _find(finders: "Sequence[Any]", name: str, path: object = None) -> "ModuleSpec | None":
    specs = (finder.find_spec(name, path) for finder in finders if hasattr(finder, "find_spec"))
    return next(filter(None, specs), None)


def _install() -> None:
    try:
        from ctxtrace.record import hooks

        hooks.install()
    except Exception as error:
        print(f"ctxtrace: could not record, and the application goes on. {error!r}", file=sys.stderr)


class _Watcher:
    done = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if self.done or name not in LIBRARIES:
            return None
        # Not at once: a finder runs under the global import lock, where importing can deadlock.
        spec = _find(sys.meta_path[sys.meta_path.index(self) + 1 :], name, path)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, path)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: "Any", path: object) -> None:
        self._loader, self._path = loader, path

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def create_module(self, spec: "ModuleSpec") -> "Any":
        """Install the hooks, which watch imports from here on, and let them see this one too."""
        _install()
        _Watcher.done = True
        if found := _find(sys.meta_path, spec.name, self._path):
            self._loader = found.loader
        return self._loader.create_module(spec)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
