"""The tool families that no other package owns."""

from octitui.agent.parts import Parts
from octitui.agent.toolbox import Family
from octitui.tools import containers, files, git, github, search
from octitui.tools.background import Jobs
from octitui.tools.documents.reader import DocumentReader
from octitui.tools.office.providers import office_families
from octitui.tools.shell import shell_tool
from octitui.tools.tasks import Tasks
from octitui.tools.web.browsers import Browsers
from octitui.tools.web.fetch import fetch_tool
from octitui.tools.web.search import search_tool


def add_families(parts: Parts) -> None:
    config, http, closing = parts.config, parts.models.http, parts.closing
    jobs, reader = Jobs(closing), DocumentReader(config)
    closing.push_async_callback(reader.close)
    changing = files.write_file, files.edit_file, files.move_file, files.delete_file
    parts.toolbox.add(
        Family(
            "filesystem", (files.read_file, *changing, search.list_dir, search.glob, search.grep)
        ),
        Family("shell", (shell_tool(jobs), *jobs.tools())),
        git.FAMILY,
        github.family(config),
        containers.FAMILY,
        Family("websearch", (search_tool(http), fetch_tool(http, reader))),
        *Browsers(config, closing).families,
        Family("tasks", Tasks(config.paths.home / "tasks.db", closing).tools()),
        *office_families(config, http, reader),
    )
