"""A user's own parts of a model. Only a caller names their code, and a stored file never does."""

import inspect
import os
import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from spanreader import runtime
from spanreader.errors import UserError, option
from spanreader.models.config import Config, given

LAYER_STAGES = ("encoder", "attention", "decoder")  # Answering needs these, and not the loss.
STAGES = (*LAYER_STAGES, "loss")
CLASS_KEYS = {f"{stage}_class": stage for stage in STAGES}  # These are flags and study keys.

Part = Callable[..., Any] | str


@dataclass(frozen=True)
class Parts:
    """Each part is a class, or the text "module:Class". A stage without one is the package's own.

    A function that makes a layer may stand for the layer's class, and a loss may be a plain
    function. A required argument of a class is given the setting of the same name, such as
    `hidden_size`. `docs/extending.md` says what each part takes and returns.
    """

    encoder: Part | None = None
    attention: Part | None = None
    decoder: Part | None = None
    loss: Part | None = None

    @classmethod
    def named_in(cls, values: Mapping[str, Any]) -> "Parts":
        """From a command's flags or a study's entry."""
        return cls(**{stage: values.get(key) for key, stage in CLASS_KEYS.items()})

    @property
    def settings(self) -> dict[str, str]:
        """The settings that make a model use these parts."""
        return dict.fromkeys(self._by_stage(), "custom")

    def imported(self) -> "Parts":
        """The same parts, with each "module:Class" replaced by the class."""
        return Parts(**{stage: _imported(stage, x) for stage, x in self._by_stage().items()})

    def used_by(self, config: Config) -> "Parts":
        """Those that this model takes. Other members of an ensemble may take the rest."""
        wanted = custom_stages(config, STAGES)
        return Parts(**{stage: x for stage, x in self._by_stage().items() if stage in wanted})

    def applied_to(self, config: Config) -> Config:
        """With "custom" in each part's stage, unless the user has set that stage otherwise."""
        return config.replace(**{x: "custom" for x in self.settings.keys() - given(config)})

    def check_match(self, config: Config, needed: tuple[str, ...] = LAYER_STAGES) -> None:
        """Refuses a part that the settings leave unused, and the lack of one that is `needed`."""
        for stage in self.settings:
            if (setting := getattr(config, stage)) != "custom":
                raise UserError(
                    f"A custom {stage} is given, but the settings have {option(stage, setting)}. "
                    f"Set {option(stage, 'custom')}, or leave the {stage} out."
                )
        if missing := [x for x in custom_stages(config, needed) if x not in self.settings]:
            raise UserError(missing_parts_message(missing))

    def make(self, config: Config) -> dict[str, Any]:
        """A new layer, or a loss that can be called, for each stage that has a part."""
        made = {}
        for stage, part in self.imported()._by_stage().items():
            names = _required_arguments(stage, part)
            for name in names:
                if name not in _offered_settings(config):
                    raise UserError(
                        f"The custom {stage} requires the argument {name!r}, which is not a "
                        "setting. Give it a default, or name it after a setting."
                    )
            values = {name: getattr(config, name) for name in names}
            made[stage] = part if _is_loss_function(stage, part) else part(**values)
        return made

    def settings_taken(self) -> set[str]:
        """The settings that the parts' constructors are given."""
        parts = self.imported()._by_stage().items()
        return {name for stage, part in parts for name in _required_arguments(stage, part)}

    def _by_stage(self) -> dict[str, Any]:
        return {stage: part for stage, part in vars(self).items() if part is not None}


def given_parts(parts: Parts | None, attention: Part | None = None) -> Parts:
    """What a public function was given: `attention=X` is short for `parts=Parts(attention=X)`."""
    parts = Parts() if parts is None else parts
    if not isinstance(parts, Parts):
        raise UserError(f"parts must be a spanreader.Parts, not {parts!r:.60}.")
    if attention is not None and parts.attention is not None:
        raise UserError("The attention is given both in parts and by itself. Leave one out.")
    return Parts(**vars(parts) | {"attention": attention or parts.attention})


def custom_stages(config: Config, among: tuple[str, ...] = LAYER_STAGES) -> list[str]:
    return [stage for stage in among if getattr(config, stage) == "custom"]


def missing_parts_message(stages: list[str]) -> str:
    arguments = ", ".join(f"{stage}=..." for stage in stages)
    flags = " ".join(f"--{stage}_class=module:Class" for stage in stages)
    return (
        f"This model has a custom {' and '.join(stages)}, whose code you must name. Give `{flags}` "
        f"to a command, or `parts=Parts({arguments})` in Python."
    )


def check_stored_weights(
    config: Config, wanted: Mapping[str, Any], stored: Mapping[str, Any], prefix: str = ""
) -> None:
    """Refuses a class whose weights are not those that were stored. Both map names to arrays."""
    for stage in custom_stages(config):
        now, before = (
            {
                name: tuple(x.shape)
                for name, x in each.items()
                if name.startswith(f"{prefix}{stage}/")
            }
            for each in (wanted, stored)
        )
        if now == before:
            continue
        if now.keys() == before.keys():
            name = next(name for name in now if now[name] != before[name])
            difference = f"a weight of shape {now[name]} where the stored one has {before[name]}"
        else:
            difference = f"{len(now)} weights where {len(before)} are stored"
        raise UserError(
            f"The custom {stage} has {difference}. Give the class as it was in training."
        )


def _imported(stage: str, part: Any) -> Any:
    found = part
    if isinstance(part, str):
        runtime.load_keras(f"Your own {stage}")
        sys.path.append(os.getcwd())  # An installed command does not look there by itself.
        try:
            found = pkgutil.resolve_name(part)
        except (ValueError, ImportError, AttributeError) as error:
            raise UserError(f"Cannot import {part!r} ({error}). Write module:Class.") from None
        finally:
            sys.path.pop()
    if not callable(found):
        raise UserError(f"The custom {stage} {part!r:.60} is not a class. Write module:Class.")
    if stage != "loss" and not inspect.isclass(found) and hasattr(found, "weights"):
        raise UserError(
            f"The custom {stage} is a layer that is already made. Give its class, since each "
            "model needs a layer of its own."
        )
    return found


def _is_loss_function(stage: str, part: Any) -> bool:
    return stage == "loss" and not inspect.isclass(getattr(part, "func", part))


def _required_arguments(stage: str, part: Any) -> list[str]:
    if _is_loss_function(stage, part):
        return []
    # A Keras layer's class shows the signature of `__new__`, which takes anything.
    is_class = inspect.isclass(part)
    parameters = list(inspect.signature(part.__init__ if is_class else part).parameters.values())
    return [
        x.name
        for x in parameters[is_class:]
        if x.default is x.empty and x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY)
    ]


def _offered_settings(config: Config) -> set[str]:
    return {*config.to_dict(), "joint_length"}
