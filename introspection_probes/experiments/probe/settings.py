"""The settings of probe."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

from pydantic import Field

from introspection_probes import kit
from introspection_probes.kit import fields, probing


class ProbeSettings(probing.Probing):
    span: fields.Word | None = None
    chat: bool = False
    C: float | None = Field(None, gt=0)
    transfer: fields.Data = None

    @cached_property
    def target(self) -> probing.Target:
        return self.texts.target(self.kind)

    @cached_property
    def transfer_texts(self) -> probing.Texts | None:
        return None if self.transfer is None else self.read(self.transfer, may_lack=("group",))

    def usual_names(self) -> Mapping[str, tuple[str, ...]]:
        usual = super().usual_names()
        return {**usual, "span": ()} if self.span else usual

    def with_defaults(self) -> Self:
        probing.check_size(self.target, self.texts.groups)
        probing.check_options(self.target, self.C)
        if self.span and "at" in self.model_fields_set:
            raise kit.InputError("Read either at a span, or at the last token or the mean; not both.")
        if self.transfer_texts:
            self.transfer_texts.check_labels_like(self.target)
        return self

    def for_model(self, model: kit.Model) -> Self:
        return self.changed(layers=tuple(model.layers(self.layers)))

    def stimuli(self) -> dict[str, bytes]:
        contents = super().stimuli()
        if self.transfer_texts:
            contents["transfer"] = self.transfer_texts.content()
        return contents
