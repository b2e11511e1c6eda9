"""An OpenPBS host with several vnodes is one node here. Each vnode keeps its own state and its own comment."""

from typing import Dict, List, NamedTuple, Sequence

from . import reasons


class Vnode(NamedTuple):
    name: str
    states: Sequence[str]
    comment: str

    @property
    def is_offline(self) -> bool:
        return "offline" in self.states

    @property
    def note(self) -> str:
        """The admin's comment, which a reason of ours may hold."""
        return reasons.kept_note(self.comment) if reasons.is_ours(self.comment) else self.comment


def ours(vnodes: Sequence[Vnode]) -> List[Vnode]:
    """Return the vnodes that this collection took offline."""
    offline = [vnode for vnode in vnodes if vnode.is_offline]
    marked = [vnode for vnode in offline if reasons.is_ours(vnode.comment)]
    if len(marked) != 1 or len(offline) != len(vnodes) or not reasons.has_released_text(marked[0].comment):
        return marked
    # Release 0.1.0 takes them all offline, but writes a long reason on the first alone. The others keep the comment
    # that they had: one that the whole host shared, or none.
    others = [vnode for vnode in offline if vnode not in marked]
    if all(vnode.comment == marked[0].note for vnode in others):
        return marked + others
    return marked + [vnode for vnode in others if not vnode.comment]


def summed_up(vnodes: Sequence[Vnode]) -> Vnode:
    """The host is offline if we took any vnode offline, or if no vnode is left in service."""
    in_service = [vnode for vnode in vnodes if not vnode.is_offline]
    commented = [vnode for vnode in vnodes if vnode.comment]
    speaker = (ours(vnodes) or in_service or commented or vnodes)[0]
    states = {state: None for vnode in vnodes for state in vnode.states if state != "offline" or speaker.is_offline}
    return speaker._replace(states=[state for state in states if state != "free" or len(states) == 1])


def to_drain(vnodes: Sequence[Vnode], reason: str) -> Dict[str, str]:
    """Return the new comment of each vnode that goes offline. One that an admin took offline is left out."""
    mine, text = ours(vnodes), reasons.text_of(reason)
    return {each.name: reasons.compose(text, each.note) for each in vnodes if each in mine or not each.is_offline}


def to_return(vnodes: Sequence[Vnode]) -> Dict[str, str]:
    return {vnode.name: vnode.note for vnode in ours(vnodes)}
