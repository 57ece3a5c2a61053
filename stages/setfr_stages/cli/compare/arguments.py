"""From the words typed after `compare` or `sweep` to named lists of overrides."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from setfr.errors import InputError

DEFAULT_METHODS = (
    "mean",
    "media",
    "insightface",
    "quality",
    "power_norm",
    "democratic",
    "quickshift",
    "self_similarity",
    "gmp",
    "qa_gmp",
)

_KEY = r"[A-Za-z_][\w.]*"
_NAMED = re.compile(rf"(.+?):\s*({_KEY}=.*)", re.DOTALL)
# A comma ends an override only if a key follows it, so values may hold commas.
_NEXT_OVERRIDE = re.compile(rf",\s*(?={_KEY}=)")
_PLUG_IN = re.compile(r".+\.py:\w+")


@dataclass(frozen=True)
class Variant:
    """A row of a comparison: the workspace's settings with `overrides` applied."""

    name: str
    overrides: tuple[str, ...]


@dataclass(frozen=True)
class Sweep:
    """One setting, the values it takes, and a variant for each."""

    key: str
    values: list[str]
    variants: list[Variant]


def parse_variant(text: str, methods: Collection[str]) -> Variant:
    """Read `METHOD`, `key=value,…` or `NAME:key=value,…`.

    A NAME that is a method also selects it, or a row called `gmp` could hold another's numbers.
    """
    text = text.strip()
    if named := _NAMED.fullmatch(text):
        name, overrides = named[1].strip(), _NEXT_OVERRIDE.split(named[2])
        is_method = name in methods or _PLUG_IN.fullmatch(name)
        if is_method and not any(item.startswith("aggregate.method=") for item in overrides):
            return Variant(text, (f"aggregate.method={name}", *overrides))
        return Variant(name, tuple(overrides))
    if re.match(rf"{_KEY}=", text):
        return Variant(text, tuple(_NEXT_OVERRIDE.split(text)))
    if _PLUG_IN.fullmatch(text) or re.fullmatch(r"[\w-]+", text):
        return Variant(text, (f"aggregate.method={text}",))
    raise InputError(
        f"compare: cannot read the variant {text!r}. Write a method (gmp, or file.py:function), "
        "key=value, or NAME:key=value,key=value, with spaces between variants."
    )


def parse_comparison(texts: Sequence[str], baseline: str | None, methods: Collection[str]) -> tuple[list[Variant], int]:
    """The variants and the position of the baseline, which is put first if it is not among them."""
    variants = [parse_variant(text, methods) for text in texts or DEFAULT_METHODS]
    if baseline is not None and baseline not in [variant.name for variant in variants]:
        if re.fullmatch(r"[^=:]*", baseline) and baseline not in methods:
            raise InputError(
                f"compare: the baseline {baseline!r} is neither a variant nor a method. "
                f"The variants are {', '.join(variant.name for variant in variants)}."
            )
        added = parse_variant(baseline, methods)
        baseline = added.name
        if added not in variants:
            variants.insert(0, added)
    if len(variants) < 2:
        raise InputError(
            "compare: one variant has nothing to be compared with. "
            "Name two or more, as in `setfr-pipe compare mean qa_gmp`."
        )
    _check(variants, "compare")
    names = [variant.name for variant in variants]
    return variants, 0 if baseline is None else names.index(baseline)


def parse_sweep(arguments: Sequence[str]) -> Sweep:
    """Read one `key=a,b,c`, and any `key=value` that hold for all of its values."""
    example = "as in `setfr-pipe sweep aggregate.lambda=0.1,1,10 aggregate.method=gmp`"
    for argument in arguments:
        if not re.match(rf"{_KEY}=", argument) or _NEXT_OVERRIDE.search(argument):
            raise InputError(
                f"sweep: cannot read {argument!r}. Write each setting as key=value, with spaces "
                f"between settings, {example}."
            )
    swept = [item for item in arguments if item.startswith("aggregate.") and "," in item]
    if len(swept) != 1:
        raise InputError(
            f"sweep: exactly one aggregate setting must list several values, and {len(swept)} do. "
            f"Write it {example}. `setfr-pipe compare` varies any other settings."
        )
    key, _, listed = swept[0].partition("=")
    values = [value.strip() for value in listed.split(",")]
    if not all(values):
        raise InputError(f"sweep: {swept[0]!r} has an empty value. Leave no space after a comma.")
    fixed = [argument for argument in arguments if argument != swept[0]]
    if any(argument.startswith(f"{key}=") for argument in fixed):
        raise InputError(f"sweep: {key} is given twice. List all of its values in one place.")
    label = key.removeprefix("aggregate.")
    variants = [Variant(f"{label}={value}", (*fixed, f"{key}={value}")) for value in values]
    _check(variants, "sweep")
    return Sweep(key, values, variants)


def _check(variants: Sequence[Variant], command: str) -> None:
    names = [variant.name for variant in variants]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"{command}: two variants are called {name!r}. Drop or rename one.")
    datasets = [sorted(item for item in variant.overrides if re.match(r"dataset[.=]", item)) for variant in variants]
    for variant, dataset in zip(variants, datasets, strict=True):
        if dataset != datasets[0]:
            raise InputError(
                f"{command}: {names[0]!r} and {variant.name!r} differ in their dataset settings, "
                "and paired differences need the same templates. Choose the dataset with "
                "`setfr-pipe run dataset=…` first."
            )
