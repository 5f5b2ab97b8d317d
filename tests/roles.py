async def as_role(chat, role, *calls):
    """Have a child of that role make these calls, and return their results."""
    chat.model.rules.append({"role": "user", "user": r"\Achild", "times": 1, "calls": list(calls)})
    await chat.delegate(role)
    return [step.result for step in chat.state.turns[-1].children[0].tool_steps]
