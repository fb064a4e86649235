"""Loads the recorder when the program imports an HTTP library, and not before."""

import sys

TYPE_CHECKING = False  # importing typing would cost more than all the rest
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from typing import Any

LIBRARIES = ("aiohttp", "botocore", "google.genai", "httpx", "httpx2", "requests")


def watch() -> bool:
    """Arrange for the hooks to be installed when needed. False if ctxtrace or msgspec is not installed."""
    if not all(_find(sys.meta_path, name) for name in ("ctxtrace", "msgspec")):
        return False
    if any(name in sys.modules for name in LIBRARIES):  # by a .pth file
        _install()
    else:
        sys.meta_path.insert(0, _Watcher())
    return True


def _find(finders: "Sequence[Any]", name: str, path: object = None) -> "ModuleSpec | None":
    """The first spec that one of the finders gives for a module, or None. The module is not imported."""
    specs = (finder.find_spec(name, path) for finder in finders if hasattr(finder, "find_spec"))
    return next(filter(None, specs), None)


def _install() -> None:
    """Import the recorder and install its hooks. A failure is printed, and never raised."""
    try:
        from ctxtrace.record import hooks

        hooks.install()
    except Exception as error:
        print(f"ctxtrace: could not record, and the application goes on. {error!r}", file=sys.stderr)


class _Watcher:
    """An import finder that wraps the loaders of the HTTP libraries, until the hooks are installed."""

    done = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        """The spec that the later finders give, with a `_Loader`. None for any other module."""
        if self.done or name not in LIBRARIES:
            return None
        # The loader installs the hooks: a finder runs under the import lock, where importing can deadlock.
        spec = _find(sys.meta_path[sys.meta_path.index(self) + 1 :], name, path)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, path)  # type: ignore[assignment]
        return spec


class _Loader:
    """Stands in for an HTTP library's loader, and installs the hooks just before the library is loaded."""

    def __init__(self, loader: "Any", path: object) -> None:
        self._loader, self._path = loader, path

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def create_module(self, spec: "ModuleSpec") -> "Any":
        """Install the hooks, and look the library up again so that they patch this import of it too."""
        _install()
        _Watcher.done = True
        if hooked := _find(sys.meta_path, spec.name, self._path):
            self._loader = hooked.loader
        return self._loader.create_module(spec)

    def exec_module(self, module: "Any") -> None:
        """Run the module with the loader that `create_module` found, which takes this one's place."""
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
