"""Which of a protocol's doings go into the chat's timeline."""

from octitui.journal.nodes import AgentNode, Message, ToolStep


def has_a_row(node: AgentNode) -> bool:
    """A block that is a call, or a reply in the chat, is shown as that."""
    assert node.start.block
    is_call = node.role in ("tool-call", "generate-image") or node.start.spawn_step is not None
    is_reply = node.role == "next-message" and node.speaks_in_chat
    is_hidden = node.start.block.look.display == "hidden"
    return node.is_in_sight and not (is_hidden or is_call or is_reply)


def is_shown(node: AgentNode, item: object) -> bool:
    if isinstance(item, ToolStep):
        return bool(item.look and item.look.display != "hidden" and node.is_in_sight)
    if isinstance(item, Message):
        return node.conversation is node.root.conversation
    return node.speaks_in_chat
