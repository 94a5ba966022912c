"""Which parameters are frozen."""

from clip.model import Clip
from clip.t5 import T5Tower
from clip.text import TextTower
from clip.vit import Vit


def lock_image(model: Clip, unlocked_groups: int, freeze_statistics: bool) -> None:
    tower = model.visual
    if unlocked_groups and not isinstance(tower, Vit):
        raise ValueError("a ResNet is locked whole, so it takes no --lock-image-unlocked-groups")
    for parameter in tower.parameters_and_state().values():
        parameter.frozen = freeze_statistics or not parameter.is_state
    if unlocked_groups and isinstance(tower, Vit):
        tower.unfreeze(*(path for group in tower.groups()[-unlocked_groups:] for path in group))


def lock_text(model: Clip, unlocked_layers: int) -> None:
    tower = model.text if model.sizes.custom_text else model.select(*TextTower.MEMBERS)
    if not isinstance(tower, T5Tower):
        if unlocked_layers:
            raise ValueError("only a T5 takes --lock-text-unlocked-layers; others are locked whole")
        tower.freeze()
    elif not unlocked_layers:
        tower.transformer.freeze()
    elif locked := tower.layers()[:-unlocked_layers]:
        tower.freeze(*locked)
