"""Nested parameters for a kernel that keeps its parts in a list."""

from abc import abstractmethod
from typing import Any, Self

from skcourse.kernels._algebra import Composite
from skcourse.kernels._base import Kernel


class NamedParts(Composite):
    """Each part is a parameter under its name, as each step of a `Pipeline` is."""

    requires_vector_input = False
    kernels: Any

    @abstractmethod
    def _named(self) -> dict[str, Kernel]:
        """The parts, by name. `kernels` is valid."""

    @abstractmethod
    def _with_parts(self, parts: dict[str, Kernel]) -> Any:
        """A new value for `kernels`, which holds these parts."""

    def _parts(self) -> list[Kernel]:
        return list(self._named().values())

    def _valid_parts(self) -> dict[str, Kernel]:
        """scikit-learn reads parameters before they are checked, and must not meet an error."""
        return self._named() if self._rules["kernels"].accepts(self.kernels) else {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters. With `deep`, also each part and the parameters of each."""
        parameters = super().get_params(deep=False)
        for name, part in self._valid_parts().items() if deep else ():
            parameters[name] = part
            parameters.update({f"{name}__{key}": value for key, value in part.get_params().items()})
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, replace a part by its name, or reach into one with ``name__``."""
        self.kernels = parameters.pop("kernels", self.kernels)
        parts = self._valid_parts()
        if replaced := {name: parameters.pop(name) for name in parts if name in parameters}:
            self.kernels = self._with_parts(parts | replaced)
        return super().set_params(**parameters)

    def _with_tamed_parts(self) -> Kernel:
        parts = {name: part._for_cosines() for name, part in self._named().items()}
        return type(self)(**{**self.get_params(deep=False), "kernels": self._with_parts(parts)})
