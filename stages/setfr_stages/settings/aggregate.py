"""The `aggregate` section: how a template's faces become one vector."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import (
    Field,
    SerializationInfo,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_serializer,
    field_validator,
)

from setfr.pooling.names import LEARNED_QUALITIES, METHODS, QUALITIES, split_plugin, unknown_name
from setfr_stages.settings.base import FilePath, Section, absolute, as_stored

if TYPE_CHECKING:
    from setfr.pooling.signature import Options


class AggregateSettings(Section):
    """The pooling method, its quality source and its constants. See docs/methods.md."""

    method: str = "qa_gmp"
    quality: str = "norm"
    quality_file: FilePath | None = None
    whiten: bool | Literal["within", "tested"] = False
    cohort: bool = False
    per_medium: bool = False
    lam: float = Field(1.0, alias="lambda", ge=0)
    lambda2: float = Field(2.0, ge=0)
    lambda4: float = Field(5.0, ge=0)
    k: int = Field(8, ge=2)
    beta: float = Field(0.3, ge=0, lt=1)
    plugin_options: dict[str, Any] = Field(default_factory=dict, alias="options")

    @field_validator("method")
    @classmethod
    def _known_method(cls, name: str, info: ValidationInfo) -> str:
        if name in METHODS:
            return name
        if plugin := split_plugin(name):
            return f"{absolute(plugin[0], info)}:{plugin[1]}"
        if ".py" in name or ":" in name:
            raise ValueError(f"{name!r} does not name a plug-in. Write it as path/to/file.py:function.")
        raise ValueError(unknown_name(name, "pooling method", [*METHODS, "path/to/file.py:function"]))

    @field_serializer("method")
    def _stored_method(self, name: str, info: SerializationInfo) -> str:
        return f"{as_stored(plugin[0], info)}:{plugin[1]}" if (plugin := split_plugin(name)) else name

    @field_validator("quality", mode="before")
    @classmethod
    def _known_quality(cls, name: object) -> object:
        if name not in QUALITIES:
            raise ValueError(unknown_name(str(name), "quality source", QUALITIES))
        return name

    @field_validator("whiten", mode="wrap")
    @classmethod
    def _known_whitening(cls, value: object, read: ValidatorFunctionWrapHandler) -> object:
        try:
            return read(value)
        except ValidationError:
            raise ValueError(
                unknown_name(str(value), "kind of whitening", ["false", "true", "within", "tested"])
            ) from None

    @field_validator("lam", "lambda2", "lambda4", "k", "beta", mode="before")
    @classmethod
    def _not_a_switch(cls, value: object) -> object:
        if isinstance(value, bool):
            raise ValueError("give a number, not true or false.")
        return value

    @field_validator("plugin_options", mode="before")
    @classmethod
    def _none_is_none(cls, options: object) -> object:
        """A setting that is null takes the plug-in's default."""
        if isinstance(options, dict):
            return {name: value for name, value in options.items() if value is not None}
        return {} if options is None else options

    def options(self) -> "Options":
        """The constants, as a method takes them."""
        from setfr.pooling.signature import Options

        return Options(lam=self.lam, lam2=self.lambda2, lam4=self.lambda4, k=self.k, beta=self.beta)

    @property
    def plugin(self) -> tuple[str, str] | None:
        """The (path, function) of a plug-in method."""
        return split_plugin(self.method)

    @property
    def reads_quality(self) -> bool:
        """Whether `quality` matters to the method. It may to any plug-in."""
        return self.method not in METHODS or METHODS[self.method].quality

    @property
    def calibration(self) -> list[str]:
        """The calibration in use, as it is typed within this section."""
        used = {
            f"whiten={str(self.whiten).lower()}": self.whiten,
            "quality=fitted": self.quality == "fitted" and self.reads_quality,
            "cohort=true": self.cohort,
        }
        return [setting for setting, on in used.items() if on]

    @property
    def fitted_on_people(self) -> list[str]:
        """The settings in use that cannot do without training people."""
        return [f"aggregate.{setting}" for setting in self.calibration if setting != "whiten=tested"]

    @property
    def learn(self) -> str | None:
        """The network that must be trained, if any: the method's own, or that of the quality it reads."""
        if self.method in METHODS and METHODS[self.method].scorer:
            return self.method
        return self.quality if self.reads_quality and self.quality in LEARNED_QUALITIES else None
