"""Every command but `run`."""

from octitui.cli import debug, doctor, hooks, keys, knowledge, protocols, sessions, setup, skills

COMMANDS = (
    *(sessions.sessions, sessions.trace),
    *(debug.resume, debug.replay, debug.stop, debug.export, debug.import_session, debug.demo),
    *(setup.onboard, setup.config, setup.trust, doctor.doctor, keys.keys),
    *(*skills.COMMANDS, *hooks.COMMANDS, *knowledge.COMMANDS, *protocols.COMMANDS),
)
